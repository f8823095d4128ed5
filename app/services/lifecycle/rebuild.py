"""Describing a collection's samples again from their crops, while it goes on matching and enrolling.

New descriptions are staged beside those in force, a batch at a time, and one transaction then switches
over. An interrupted rebuild has therefore changed nothing, and the same request carries it on.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

from app.errors import Refusal
from app.host.parallel import in_order
from app.schemas.collections import RebuildProgress
from app.services.fixed_thresholds import ThresholdScales
from app.services.pipeline import pipeline_version
from app.services.profile_options import Options, profile_for, require_installed
from app.services.releases import is_outdated, made_by_this_release
from app.services.service import Service
from app.services.templates import described_again, report_damage
from app.storage import collections, rebuilds, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.samples import Template, WholeSample

log = logging.getLogger(__name__)

# This is told how many samples are done, and how many there are.
Progress = Callable[[int, int], object]

BATCH = 128
# A rebuild that has not been heard of for this long has died with its process.
_SILENCE = timedelta(minutes=1)
# No profile reads this, so the sample stays listed but is never searched on another pipeline's numbers.
_UNDESCRIBED = Template(b"", None, None, None)


@contextmanager
def changing_with_rebuild(
    service: Service,
    name: str,
    wanted: Callable[[Transaction, CollectionRow], Options],
    progress: Progress | None = None,
) -> Iterator[tuple[Transaction, CollectionRow]]:
    """Act as `Galleries.changing`, but first rebuild the collection if its `wanted` options need that.

    The rebuild comes into force together with the block's writes. The row is as it was before both.
    """
    with service.galleries.changing(name) as (tx, row):
        options = wanted(tx, row)
        if _is_up_to_date(row, options):
            yield tx, row
            return
        rebuild = _Rebuild(service, row, options)
        rebuild.begin(tx, row)
    try:
        # A client that gives up waiting and asks again must not double the work.
        with service.rebuild_turns[name]:
            rebuild.stage(progress)
            with service.galleries.changing(name) as (tx, row):
                options = wanted(tx, row)
                if not _is_up_to_date(row, options):  # unless another process got there first
                    rebuild.switch(tx, row, options)
                yield tx, row
    except BaseException:
        rebuild.pause()
        raise


def rebuild_progress(tx: Transaction, row: CollectionRow) -> RebuildProgress | None:
    """Return how far the collection's rebuild has come, if any process is working on one."""
    found = rebuilds.find(tx, row.key)
    if not (found and found.options and found.active_at and datetime.now(UTC) - found.active_at < _SILENCE):
        return None
    done, total = rebuilds.progress(tx, row.key, found.last_sample)
    return RebuildProgress(profile=found.options["profile"], done=done, total=total)


def _is_up_to_date(row: CollectionRow, options: Options) -> bool:
    return not is_outdated(row) and profile_for(options) == profile_for(row.options)


class _Rebuild:
    """One process's work towards one profile. Processes with the same aim share what is staged."""

    def __init__(self, service: Service, row: CollectionRow, options: Options) -> None:
        self._service, self._name, self._key, self._options = service, row.name, row.key, options
        self._profile = profile_for(options).with_models(service.settings.model_dir)
        self._pipeline = pipeline_version(self._profile)
        self._same_profile = self._profile == profile_for(row.options)
        self._crop_kind = row.crop_kind

    def begin(self, tx: Transaction, locked: CollectionRow) -> None:
        """Take up a rebuild with the same aim, or replace one with another."""
        require_installed(self._profile)
        self._require_crops(tx)
        if self._last_staged(tx) is None:
            rebuilds.begin(tx, self._key, options=self._options, pipeline=self._pipeline)
            if profile_for(locked.options).aligns_every_face and not self._profile.aligns_every_face:
                # It is stored now, so that whoever carries the rebuild on cuts the rest in the same way.
                self._crop_kind = samples.kind_suiting_all(tx, self._key)
                collections.change(tx, self._key, crop_kind=self._crop_kind)
        rebuilds.mark(tx, self._key, active=True)

    def stage(self, progress: Progress | None) -> None:
        """Describe the samples with no lock held, until none is left or the rebuild is ended by another."""
        with self._service.database.connect() as reader:
            while (last := self._last_staged(reader)) is not None and (batch := self._batch(reader, last)):
                with self._service.galleries.changing(self._name) as (tx, _):
                    if self._last_staged(tx) != last:  # another process has carried it on, or ended it
                        continue
                    rebuilds.stage(tx, self._key, batch)
                    rebuilds.mark(tx, self._key, active=True)
                done, total = rebuilds.progress(reader, self._key, max(batch))
                if progress:
                    progress(done, total)
                else:
                    log.info(
                        "rebuilding",
                        extra={"facts": {"collection": self._name, "done": done, "total": total}},
                    )
                if self._service.stopping.is_set():
                    raise Refusal("overloaded", "The server is stopping. Ask again to carry the rebuild on.")

    def switch(self, tx: Transaction, locked: CollectionRow, options: Options) -> None:
        """Describe the samples that came in at the last moment, and put everything staged in force."""
        last = self._last_staged(tx)
        if last is None or profile_for(options) != self._profile:
            detail = f"Another change to the collection {self._name} took the place of this one."
            raise Refusal("superseded", detail)
        self._require_crops(tx)
        while batch := self._batch(tx, last):
            rebuilds.stage(tx, self._key, batch)
            last = max(batch)
        rebuilds.end(tx, self._key, adopt=True)
        collections.change(
            tx,
            self._key,
            options=options,
            crop_kind=self._crop_kind or locked.crop_kind,
            **made_by_this_release(self._profile),
            # Where there was no record, the old pipeline stood for one, so it is written out now.
            threshold_scales=ThresholdScales.of(locked).model_dump(),
        )
        collections.break_feed(tx, locked)

    def pause(self) -> None:
        """Stop showing the rebuild as running. What it has staged is kept for the next try."""
        with suppress(Refusal), self._service.database.write(self._name) as tx:
            if self._last_staged(tx) is not None:
                rebuilds.mark(tx, self._key, active=False)

    def _last_staged(self, tx: Transaction) -> int | None:
        """Return the key up to which samples are staged, or None if the collection has no such rebuild."""
        found = rebuilds.find(tx, self._key)
        is_ours = found and (found.options, found.pipeline) == (self._options, self._pipeline)
        return found.last_sample if found and is_ours else None

    def _require_crops(self, tx: Transaction) -> None:
        if not self._same_profile and (without := samples.count(tx, self._key, has_face=False)):
            raise Refusal(
                "not_empty",
                f"The collection {self._name} cannot be rebuilt: {without} of its samples have no stored "
                "crop (an OpenCV import, or keep_faces false). Enrol the photos into a new collection "
                "instead.",
            )

    def _batch(self, tx: Transaction, after: int) -> dict[int, Template | None]:
        stored = islice(samples.stream(tx, self._key, after), BATCH)
        return dict(in_order(self._describe, stored, self._service.settings.threads))

    def _describe(self, sample: WholeSample) -> tuple[int, Template | None]:
        """Return the sample's key and its new description, or None if it keeps the one that it has."""
        if not sample.row.has_face:
            return sample.key, None
        if template := described_again(sample.template, self._profile, self._crop_kind):
            return sample.key, template
        report_damage(self._name, sample.row.sample_id)
        # A profile that can do without crops gives the same histograms in every release.
        return sample.key, None if self._same_profile and not self._profile.needs_crops else _UNDESCRIBED
