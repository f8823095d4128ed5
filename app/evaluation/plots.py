"""The report's two charts, as inline SVG."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np

from app.evaluation.scores import Curve, equal_error_rate
from app.kernels.arrays import Distances

_WIDTH, _HEIGHT = 480, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 462, 28, 310
_BARS = 50
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8)

# Places run from 0 to 1 along each axis.
Tick = tuple[float, str]


def distance_histograms(genuine: Distances, impostor: Distances) -> str:
    """Return the SVG of both kinds of distance, each adding up to 100%. Infinite ones are left out."""
    kinds = {"impostor": impostor[np.isfinite(impostor)], "genuine": genuine[np.isfinite(genuine)]}
    across = _round_ticks(max(float(distances.max(initial=0)) for distances in kinds.values()))
    edges = np.linspace(0, across[-1], _BARS + 1)
    shares = {kind: np.histogram(d, edges)[0] / max(1, len(d)) for kind, d in kinds.items()}
    up = _round_ticks(max(float(bars.max()) for bars in shares.values()))
    marks = ""
    for kind, bars in shares.items():
        corners = [
            ((bar + side) / _BARS, share / up[-1]) for bar, share in enumerate(bars) for side in (0, 1)
        ]
        marks += f'<polygon class="{kind}" points="{_points([(0, 0), *corners, (1, 0)])}"/>'
    for x, kind, label in ((_LEFT, "genuine", "Same person"), (_LEFT + 120, "impostor", "Different people")):
        marks += f'<rect class="{kind}" x="{x}" y="4" width="12" height="12"/>'
        marks += f'<text x="{x + 18}" y="14">{label}</text>'
    x_ticks = [(value / across[-1], f"{value:g}") for value in across]
    y_ticks = [(value / up[-1], f"{100 * value:g}%") for value in up]
    return _chart(marks, "Distance", x_ticks, "Share of pairs", y_ticks)


def det_curve(curve: Curve) -> str:
    """Return the SVG of the DET curve, on axes of normal deviates. The dot is the equal error rate."""
    rates = np.column_stack([curve.false_match, curve.false_non_match]).tolist()
    # Rounding to about half a pixel leaves a few hundred of the curve's many points.
    places = dict.fromkeys((round(_deviate(x), 3), round(_deviate(y), 3)) for x, y in rates)
    equal = _deviate(equal_error_rate(curve))
    marks = f'<polyline class="curve" points="{_points(places)}"/>'
    marks += f'<circle class="dot" cx="{_x(equal):.1f}" cy="{_y(equal):.1f}" r="4"/>'
    ticks = [(_deviate(rate), f"{100 * rate:g}%") for rate in _DET_TICKS]
    return _chart(marks, "False match rate", ticks, "False non-match rate", ticks)


def _deviate(rate: float) -> float:
    lowest, highest = _DET_TICKS[0], _DET_TICKS[-1]
    start, value, end = map(NormalDist().inv_cdf, (lowest, min(max(rate, lowest), highest), highest))
    return (value - start) / (end - start)


def _round_ticks(highest: float) -> list[float]:
    """Return up to seven equal, round steps from 0 that reach `highest`."""
    highest = highest or 1.0
    unit = 10.0 ** math.floor(math.log10(highest / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if 7 * unit * factor >= highest)
    return [step * count for count in range(math.ceil(highest / step) + 1)]


def _x(place: float) -> float:
    return _LEFT + place * (_RIGHT - _LEFT)


def _y(place: float) -> float:
    return _BOTTOM - place * (_BOTTOM - _TOP)


def _points(places: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{_x(x):.1f},{_y(y):.1f}" for x, y in places)


def _chart(marks: str, x_name: str, x_ticks: Sequence[Tick], y_name: str, y_ticks: Sequence[Tick]) -> str:
    parts = [
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{y_name} against {x_name.lower()}">'
    ]
    for place, label in x_ticks:
        parts.append(f'<polyline class="grid" points="{_points([(place, 0), (place, 1)])}"/>')
        parts.append(f'<text x="{_x(place):.1f}" y="{_BOTTOM + 18}" text-anchor="middle">{label}</text>')
    for place, label in y_ticks:
        parts.append(f'<polyline class="grid" points="{_points([(0, place), (1, place)])}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{_y(place) + 4:.1f}" text-anchor="end">{label}</text>')
    parts.append(f'<text x="{_x(0.5)}" y="{_HEIGHT - 8}" text-anchor="middle">{x_name}</text>')
    parts.append(
        f'<text transform="translate(12 {_y(0.5)}) rotate(-90)" text-anchor="middle">{y_name}</text>'
    )
    return "".join([*parts, marks, "</svg>"])
