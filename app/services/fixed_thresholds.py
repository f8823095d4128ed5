"""Fixed thresholds, each tied to the scale of distances for which it was chosen.

A number that keeps strangers out on one scale may admit everybody on another. So a threshold lapses under
another profile or other parameters, and under other weights it may only tighten the automatic one.
"""

from typing import Any, NamedTuple

from pydantic import BaseModel

from app.matching.matcher import AUTOMATIC, Override
from app.schemas.collections import ThresholdSource
from app.schemas.common import DEFAULT_COLLECTION
from app.services.profile_options import Options
from app.settings import Settings
from app.storage.collections import CollectionRow


class Scale(BaseModel):
    """All that decides what a distance means: a profile, its parameters, and its version with its weights."""

    options: Options
    version: str

    @classmethod
    def of(cls, options: Options, pipeline: str) -> "Scale":
        """Return the scale of samples that this `pipeline_version` described under these options."""
        parameters = {name: value for name, value in options.items() if name != "keep_faces"}
        # The last two fields name the aligner, which moves single distances but not their scale.
        return cls(options=parameters, version=pipeline.rsplit("-", 2)[0])

    def has_options_of(self, later: "Scale") -> bool:
        """Tell whether the options agree. Those that a later release has added do not count."""
        return self.options.items() <= later.options.items()


class ThresholdScales(BaseModel):
    """The scales of a collection's fixed thresholds, as its row and its exports store them."""

    # The collection's own threshold was chosen for this scale.
    own: Scale
    # Each value of LBPH_THRESHOLD was first used with this scale.
    settings: dict[float, Scale] = {}
    # The first release noted no such values, so the next new one is taken to date from its scale.
    unnoted_setting: Scale | None = None

    @classmethod
    def of(cls, row: CollectionRow) -> "ThresholdScales":
        return cls.read(row.threshold_scales, Scale.of(row.options, row.pipeline))

    @classmethod
    def read(cls, stored: Any, samples: Scale) -> "ThresholdScales":
        """Return what is stored. The first release stored nothing, and its samples' scale stands in."""
        return cls.model_validate(stored or {"own": samples, "unnoted_setting": samples})

    def replaced_by(self, restored: "ThresholdScales") -> "ThresholdScales":
        """Return the scales once an export has filled the empty collection.

        A value noted here may have been brought along with the export, and so be as old as that is.
        """
        earlier = restored.unnoted_setting
        noted = {
            value: earlier if earlier and earlier.has_options_of(scale) else scale
            for value, scale in self.settings.items()
        }
        return restored.model_copy(update={"settings": noted | restored.settings})


class FixedThreshold(NamedTuple):
    """What a collection's fixed threshold does on its present scale. `warning` says why that is not all."""

    source: ThresholdSource = "automatic"
    override: Override = AUTOMATIC
    warning: str | None = None


def fixed_threshold(row: CollectionRow, settings: Settings) -> FixedThreshold:
    """Return the effect of the collection's own threshold, or else of LBPH_THRESHOLD on `default`."""
    is_own = row.threshold is not None
    setting = settings.threshold if row.name == DEFAULT_COLLECTION else None
    if (value := row.threshold if is_own else setting) is None:
        return FixedThreshold()
    source: ThresholdSource = "collection" if is_own else "setting"
    name = "The fixed threshold" if is_own else "LBPH_THRESHOLD"
    scales, present = ThresholdScales.of(row), Scale.of(row.options, row.pipeline)
    chosen_for = scales.own if is_own else scales.settings.get(value, scales.unnoted_setting)
    if not (chosen_for and chosen_for.has_options_of(present)):
        warning = f"{name} was chosen for another profile, so it yields to the automatic one."
        return FixedThreshold(warning=warning)
    if chosen_for.version != present.version:
        warning = f"{name} was chosen for other weights, so it can only tighten the automatic one."
        return FixedThreshold(source, Override(at_most=value), warning)
    return FixedThreshold(source, Override(fixed=value))
