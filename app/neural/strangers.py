"""How far apart strangers usually lie under the neural profile. docs/thresholds.md gives the method."""

from app.matching.strangers import Expectation, Strangers

EXPECTATION = Expectation(
    logarithmic=False,
    alike=Strangers(0.76, 0.100),
    ordinary=Strangers(0.82, 0.100),
    varied=Strangers(0.88, 0.100),
    unrelated=0.92,
    own_range=None,
    tail_factor=0.62,
    tail_addend=0.044,
    mismatch_deviations=2.2,
)
