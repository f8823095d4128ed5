"""Describing a collection's samples again from their crops, inside one transaction."""

import logging

from app.errors import Refusal
from app.parallel import in_order
from app.services.pipeline import pipeline_version
from app.services.profile_options import Options, profile_for
from app.services.service import Service
from app.services.templates import described_again
from app.storage import collections, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction

log = logging.getLogger(__name__)


def rebuild(service: Service, tx: Transaction, collection: CollectionRow, options: Options) -> None:
    """Under unchanged options, samples with no crop are kept: they are classic, and still comparable."""
    if options != collection.options and (without := samples.count_without_face(tx, collection.key)):
        raise Refusal(
            "not_empty",
            f"The collection {collection.name} cannot be rebuilt: {without} of its samples have no stored "
            "crop (an OpenCV import, or keep_faces false). Enrol the photos into a new collection instead.",
        )
    profile = profile_for(options)
    described = in_order(
        lambda sample: (sample.key, described_again(sample.template, profile)),
        (sample for sample in samples.stream(tx, collection.key) if sample.template.face),
        service.settings.threads,
    )
    for key, template in described:
        samples.redescribe(tx, key, template)
    collections.change(tx, collection.key, options=options, pipeline=pipeline_version(profile))
    collections.break_feed(tx, collection)
    service.database.needs_scrub = True


def rebuild_outdated(service: Service) -> None:
    """Bring up to date each collection that another pipeline or other weights described."""
    with service.database.connect() as tx:
        names = [row.name for row in collections.every(tx) if _is_outdated(row)]
    for name in names:
        log.info("rebuilding a collection for this release", extra={"facts": {"collection": name}})
        with service.galleries.changing(name) as (tx, row):
            if _is_outdated(row):  # unless another process got there first
                rebuild(service, tx, row, row.options)


def _is_outdated(row: CollectionRow) -> bool:
    return row.pipeline != pipeline_version(profile_for(row.options))
