"""Describing a collection's samples again from their crops, inside one transaction."""

import logging

from app.errors import Refusal
from app.parallel import in_order
from app.services.fixed_thresholds import ThresholdScales
from app.services.profile_options import Options, profile_for
from app.services.releases import is_outdated, made_by_this_release
from app.services.service import Service
from app.services.templates import described_again, report_damage
from app.storage import collections, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.samples import Template

log = logging.getLogger(__name__)

# No profile reads this, so the sample stays listed but is never searched on another pipeline's numbers.
_UNDESCRIBED = Template(b"", None, None, None)


def rebuild(service: Service, tx: Transaction, collection: CollectionRow, options: Options) -> None:
    """Describe every sample of the locked collection again under `options`, and report damaged ones."""
    same_options = options == collection.options
    if not same_options and (without := samples.count_without_face(tx, collection.key)):
        raise Refusal(
            "not_empty",
            f"The collection {collection.name} cannot be rebuilt: {without} of its samples have no stored "
            "crop (an OpenCV import, or keep_faces false). Enrol the photos into a new collection instead.",
        )
    profile = profile_for(options)
    # A profile that can do without crops gives the same histograms in every release.
    still_comparable = same_options and not profile.needs_crops
    described = in_order(
        lambda sample: (sample, described_again(sample.template, profile)),
        (sample for sample in samples.stream(tx, collection.key) if sample.row.has_face),
        service.settings.threads,
    )
    for sample, template in described:
        if template is None:
            report_damage(collection.name, sample.row.sample_id)
        if template or not still_comparable:
            samples.redescribe(tx, sample.key, template or _UNDESCRIBED)
    collections.change(
        tx,
        collection.key,
        options=options,
        **made_by_this_release(profile),
        # Where there was no record, the old pipeline stood for one, so it is written out now.
        threshold_scales=ThresholdScales.of(collection).model_dump(),
    )
    collections.break_feed(tx, collection)
    service.database.needs_scrub = True


def outdated_collections(service: Service) -> list[str]:
    """Return the names of the collections to rebuild. Refuse if a newer release has described any."""
    with service.database.connect() as tx:
        rows = collections.every(tx)
    names = []
    for row in rows:
        try:
            if is_outdated(row):
                names.append(row.name)
        except Refusal as refusal:
            if refusal.code == "release_mismatch":
                raise
            log.error(refusal.detail)
    return names


def bring_up_to_date(service: Service, name: str) -> None:
    """Rebuild a collection that an older pipeline or older weights described."""
    log.info("rebuilding a collection for this release", extra={"facts": {"collection": name}})
    with service.galleries.changing(name) as (tx, row):
        if is_outdated(row):  # unless another process got there first
            rebuild(service, tx, row, row.options)
