"""How far apart strangers usually lie under the robust profile. docs/thresholds.md gives the method."""

from app.matching.strangers import Expectation, Strangers

EXPECTATION = Expectation(
    logarithmic=False,
    alike=Strangers(0.80, 0.100),
    ordinary=Strangers(0.89, 0.095),
    varied=Strangers(0.94, 0.095),
    unrelated=0.99,
    own_range=(0.46, 0.69),
    tail_factor=0.62,
    tail_addend=0.044,
    mismatch_deviations=0.97,
)
