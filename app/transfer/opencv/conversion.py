"""Classic collections to and from OpenCV's model files, whose people are numbers with optional names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any
from uuid import uuid4

from app.errors import Refusal
from app.kernels.arrays import Histograms
from app.lbph.classic.profile import ClassicProfile
from app.schemas.collections import CollectionChange
from app.schemas.common import clean_new_person_id
from app.services.enrolment import digest_of
from app.services.pipeline import pipeline_version
from app.services.profile_options import profile_for
from app.services.templates import report_damage
from app.transfer.backup.records import CollectionRecord, Header, PersonRecord, Record, SampleRecord
from app.transfer.opencv.model_file import OpenCVModel, write_model

_LABEL = re.compile(r"0|[1-9][0-9]{0,9}")
_LARGEST_LABEL = 2**31 - 1


def model_records(model: OpenCVModel, name: str) -> Iterator[Record]:
    """Yield the records of an export that would hold the model as the collection `name`."""
    now, ids = datetime.now(UTC), _person_ids(model)
    # A model has no photos to tell samples apart by, and may hold one histogram twice.
    digests = [digest_of(b"%d " % place + each.tobytes()) for place, each in enumerate(model.histograms)]
    yield CollectionRecord(
        name=name,
        settings=CollectionChange(profile="classic", **asdict(model.profile)),
        pipeline=pipeline_version(model.profile),
        crop_kind="ready_made",
        created_at=now,
        person_count=len(ids),
    )
    by_label = defaultdict(list)
    for label, digest in zip(model.labels, digests, strict=True):
        by_label[label].append(digest)
    for label, theirs in by_label.items():
        metadata = {"opencv_label": label} | ({"name": model.names[label]} if model.names.get(label) else {})
        yield PersonRecord(person_id=ids[label], metadata=metadata, created_at=now, digests=theirs)
    for label, digest, histograms in zip(model.labels, digests, model.histograms, strict=True):
        counts = histograms.tobytes()
        yield SampleRecord(
            person_id=ids[label], sample_id=uuid4().hex, digest=digest, created_at=now, histograms=counts
        )


def _person_ids(model: OpenCVModel) -> dict[int, str]:
    """Return each label's id: its name if that is unique, or else its number. Two labels never merge."""
    numbers = {label: str(label) for label in model.labels}
    names = {}
    for label in numbers:
        with suppress(ValueError):
            names[label] = clean_new_person_id(model.names.get(label, ""))
    uses = Counter(names.values()) + Counter(numbers.values())
    return numbers | {label: name for label, name in names.items() if uses[name] == 1}


def export_model(path: Path, _: Header, records: Iterator[Any]) -> Counter[str]:
    """Write a classic collection's records as a model. Return how many people and samples it holds."""
    collection: CollectionRecord = next(records)
    profile = profile_for(collection.settings.model_dump())
    if not isinstance(profile, ClassicProfile):
        raise Refusal("invalid_request", f"{collection.name} is not classic, so OpenCV cannot read it.")
    # A model cannot say that somebody is suspended, so it would name them.
    labels = _labels([person for person in islice(records, collection.person_count) if person.active])
    written = Counter(person=len(labels))

    def samples() -> Iterator[tuple[int, Histograms]]:
        for sample in takewhile(lambda record: isinstance(record, SampleRecord), records):
            if sample.person_id in labels:
                try:
                    yield labels[sample.person_id], profile.read_histograms(sample.histograms)
                    written["sample"] += 1
                except ValueError:
                    report_damage(collection.name, sample.sample_id)

    # OpenCV knows one metric, and a threshold for another would mean nothing there.
    threshold = collection.settings.threshold if profile.metric == "chi_square" else None
    write_model(path, profile, samples(), {label: id_ for id_, label in labels.items()}, threshold)
    return written


def _labels(everyone: list[PersonRecord]) -> dict[str, int]:
    """Return each id's label: the number that it came with or spells, if that is free, or else a free one."""
    holders: dict[int, str] = {}
    for person in everyone:
        for text in (str(person.metadata.get("opencv_label")), person.person_id):
            if _LABEL.fullmatch(text) and int(text) <= _LARGEST_LABEL:
                holders.setdefault(int(text), person.person_id)
                break
    labels = {person_id: label for label, person_id in holders.items()}
    free = (label for label in count() if label not in holders)
    return labels | {person.person_id: next(free) for person in everyone if person.person_id not in labels}
