"""An evaluation as one HTML page, with no script, no outside file and no face."""

from html import escape

from app.evaluation.plots import det_curve, distance_histograms
from app.evaluation.summary import Evaluation, side_by_side
from app.evaluation.trials import DRAWS

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p { overflow-wrap: anywhere }
table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; border-bottom: 1px solid #8884; text-align: left }
.warning { border-left: 4px solid #e8833a; padding-left: .8rem }
figure { display: inline-block; width: min(30rem, 100%); margin: 0 }
svg { font-size: 3.5px; text-anchor: middle; fill: currentColor; stroke-width: .3 }
.grid { stroke: #8884 }
.genuine { fill: #2f7ed873; stroke: #2f7ed8 }
.impostor { fill: #e8833a73; stroke: #e8833a }
.curve { fill: none; stroke: #2f7ed8; stroke-width: .6 }
"""


def html_report(evaluations: dict[str, Evaluation], skipped: dict[str, str], title: str, setup: str) -> str:
    """Return the page for one folder's evaluations, which are given by the name of their profile."""
    files = [{"File": name, "Why": why} for name, why in skipped.items()]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
<p>{escape(setup)}</p>
{_table(side_by_side(evaluations))}
<p>Rank-1 is how often the nearest person is the right one. At the equal error rate, as many pairs of one
person are refused as pairs of two are accepted. A photo with no face found counts as a miss.</p>
{"".join(_section(name, evaluation) for name, evaluation in evaluations.items())}
{"<h2>Files skipped</h2>" + _table(files) if files else ""}
</html>
"""


def _section(profile: str, evaluation: Evaluation) -> str:
    warnings = "".join(f'<p class="warning">{escape(warning)}</p>' for warning in evaluation.warnings)
    return f"""<h2>Profile {profile}</h2>
{warnings}
<p>Some people are enrolled and the other photos are tried, under the automatic thresholds, in {DRAWS} random
draws. Strangers are the people left out. An impostor claims to be someone else who is enrolled.</p>
{_table(evaluation.kiosks)}
<figure><h3>Distances</h3><p>Blue is one person, and orange is two. Less overlap is better.</p>
{distance_histograms(evaluation.curve)}</figure>
<figure><h3>DET curve</h3><p>Lower left is better. The dot is the equal error rate.</p>
{det_curve(evaluation.curve)}</figure>
"""


def _table(rows: list[dict[str, str]]) -> str:
    head = "".join(f"<th>{column}</th>" for column in rows[0])
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row.values()) for row in rows)
    return f"<table><tr>{head}</tr><tr>{'</tr><tr>'.join(cells)}</tr></table>"
