"""Fixed thresholds, each tied to the scale of distances for which it was chosen.

A number that keeps strangers out on one scale may admit everybody on another. So a threshold lapses under
another profile or other parameters, and under other weights it may only tighten the automatic one.
"""

from pydantic import BaseModel

from app.matching.matcher import AUTOMATIC, Override
from app.services.profile_options import Options
from app.storage.collections import CollectionRow


class ScaleIdentity(BaseModel):
    """All that decides what a distance means: a profile, its parameters, and its version with its weights."""

    options: Options
    version: str

    @classmethod
    def of(cls, options: Options, pipeline: str) -> "ScaleIdentity":
        """Return the scale of samples that this `pipeline_version` described under these options."""
        # The last two fields name the aligner, which moves single distances but not their scale.
        version = pipeline.rsplit("-", 2)[0]
        return cls(
            options={name: value for name, value in options.items() if name != "keep_faces"}, version=version
        )

    def differs_at_most_in_version(self, later: "ScaleIdentity") -> bool:
        """Tell whether the options agree. Those that a later release has added do not count."""
        return self.options.items() <= later.options.items()


class ThresholdScales(BaseModel):
    """What a collection remembers about its fixed thresholds."""

    # The collection's own threshold was chosen for this scale.
    own: ScaleIdentity
    # Each value of LBPH_THRESHOLD was first used with this scale.
    settings: dict[float, ScaleIdentity] = {}
    # The first release noted no such values, so the next new one is taken to date from its scale.
    unnoted_setting: ScaleIdentity | None = None

    @classmethod
    def of(cls, row: CollectionRow) -> "ThresholdScales":
        """Return the collection's record, or the one that the first release would have kept."""
        if row.threshold_scales:
            return cls.model_validate(row.threshold_scales)
        return cls.unrecorded(ScaleIdentity.of(row.options, row.pipeline))

    @classmethod
    def unrecorded(cls, scale: ScaleIdentity) -> "ThresholdScales":
        """Return the record for a collection that kept none, and whose samples are on `scale`."""
        return cls(own=scale, unnoted_setting=scale)

    def with_setting(self, value: float, present: ScaleIdentity) -> "ThresholdScales":
        """Return the record after a start with a value of LBPH_THRESHOLD that it has not seen."""
        return ThresholdScales(
            own=self.own, settings=self.settings | {value: self.unnoted_setting or present}
        )

    def replaced_by(self, restored: "ThresholdScales") -> "ThresholdScales":
        """Return the record once an export has filled the empty collection.

        A value noted here may have been brought along with the export, and so be as old as that is.
        """
        earlier = restored.unnoted_setting
        noted = {
            value: earlier if earlier and earlier.differs_at_most_in_version(scale) else scale
            for value, scale in self.settings.items()
        }
        return restored.model_copy(update={"settings": noted | restored.settings})


def fixed_threshold(row: CollectionRow, setting: float | None) -> tuple[float, bool] | None:
    """Return the fixed threshold that applies, and whether it was chosen for the collection's very weights.

    `setting` is LBPH_THRESHOLD, if that is meant for this collection.
    """
    value = setting if row.threshold is None else row.threshold
    if value is None:
        return None
    scales, present = ThresholdScales.of(row), ScaleIdentity.of(row.options, row.pipeline)
    chosen_for = scales.settings.get(value, scales.unnoted_setting) if row.threshold is None else scales.own
    if chosen_for is None or not chosen_for.differs_at_most_in_version(present):
        return None
    return value, chosen_for.version == present.version


def override_of(row: CollectionRow, setting: float | None) -> Override:
    """Return what the fixed threshold, if one applies, does to the automatic ones."""
    match fixed_threshold(row, setting):
        case (value, True):
            return Override(fixed=value)
        case (value, False):
            return Override(at_most=value)
    return AUTOMATIC
