"""The report's two charts, as inline SVG. Places run from 0 to 100 along each axis."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from app.evaluation.pairs import Curve

_BARS = 50
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8)


def distance_histograms(curve: Curve) -> str:
    """Return the chart of both kinds of distance, each adding up to 100%. Infinite ones are left out."""
    widest = curve.thresholds[:-1].max(initial=0) or 1
    kinds = {"impostor": curve.impostor, "genuine": curve.genuine}
    counts = {kind: np.histogram(distances, _BARS, (0, widest))[0] for kind, distances in kinds.items()}
    shares = {kind: bars / max(1, bars.sum()) for kind, bars in counts.items()}
    tallest = np.max(list(shares.values())) or 1
    marks = ""
    for kind, bars in shares.items():
        corners = zip(
            np.linspace(0, 100, _BARS + 1).repeat(2), [0, *bars.repeat(2) * 100 / tallest, 0], strict=True
        )
        marks += _line(kind, corners)
    across = {place: f"{widest * place / 100:.3g}" for place in range(0, 101, 20)}
    up = {place: f"{tallest * place / 100:.1%}" for place in range(0, 101, 20)}
    return _chart(marks, "Distance", across, "Share of pairs", up)


def det_curve(curve: Curve) -> str:
    """Return the chart of the DET curve, on axes of normal deviates. The dot is the equal error rate."""
    places = zip(map(_deviate, curve.false_match), map(_deviate, curve.false_non_match), strict=True)
    equal = _deviate(curve.equal_error_rate())
    marks = _line("curve", places) + f'<circle class="genuine" cx="{equal:.1f}" cy="{-equal:.1f}" r="1.5"/>'
    ticks = {round(_deviate(rate)): f"{100 * rate:g}%" for rate in _DET_TICKS}
    return _chart(marks, "False match rate", ticks, "False non-match rate", ticks)


def _deviate(rate: float) -> float:
    lowest, highest = _DET_TICKS[0], _DET_TICKS[-1]
    start, value, end = map(NormalDist().inv_cdf, (lowest, min(max(rate, lowest), highest), highest))
    return 100 * (value - start) / (end - start)


def _line(kind: str, places: Iterable[tuple[float, float]]) -> str:
    # Rounding leaves a few hundred of a curve's many points. SVG's y axis points down.
    points = " ".join(dict.fromkeys(f"{x:.1f},{-y:.1f}" for x, y in places))
    return f'<polyline class="{kind}" points="{points}"/>'


def _chart(marks: str, x_name: str, x_ticks: dict[int, str], y_name: str, y_ticks: dict[int, str]) -> str:
    axes = f'<text x="50" y="12">{x_name}</text><text transform="rotate(-90)" x="50" y="-15">{y_name}</text>'
    for x, label in x_ticks.items():
        axes += _line("grid", [(x, 0), (x, 100)]) + f'<text x="{x}" y="6">{label}</text>'
    for y, label in y_ticks.items():
        axes += _line("grid", [(0, y), (100, y)]) + f'<text x="-7" y="{1 - y}">{label}</text>'
    label = f"{y_name} against {x_name.lower()}"
    return f'<svg viewBox="-20 -104 128 120" role="img" aria-label="{label}">{axes}{marks}</svg>'
