"""An evaluation as one HTML page, with no script, no outside file and no face."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from app.evaluation.plots import det_curve, distance_histograms
from app.evaluation.protocols import DRAWS
from app.evaluation.summary import KIOSK_COLUMNS, Evaluation, kiosk_row, side_by_side

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --blue: #2f7ed8; --orange: #e8833a }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: 0; overflow-wrap: anywhere }
h2, h3 { margin: 2rem 0 .25rem }
p, figcaption { opacity: .8; margin: .25rem 0 .75rem }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(13rem, 1fr)); gap: .75rem }
dl div { border: 1px solid var(--line); border-radius: 6px; padding: .6rem .8rem }
dt { font-size: .85rem; opacity: .8 }
dd { margin: 0; font-size: 1.4rem; font-weight: 600 }
.warning { opacity: 1; border-left: 4px solid var(--orange); padding-left: .8rem }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); text-align: right }
.files th, .files td { text-align: left; overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: 0 2rem }
figure { margin: 0 }
svg text { font-size: 12px; fill: currentColor }
.grid { stroke: var(--line) }
.genuine { fill: var(--blue); stroke: var(--blue); fill-opacity: .45 }
.impostor { fill: var(--orange); stroke: var(--orange); fill-opacity: .45 }
.curve { fill: none; stroke: var(--blue); stroke-width: 2 }
.dot { fill: var(--orange) }
"""


def html_report(evaluations: Mapping[str, Evaluation], title: str, subtitle: str) -> str:
    """Return the page for one folder's evaluations, which are given by the name of their profile."""
    comparison = ""
    if len(evaluations) > 1:
        comparison = _table("rates", ("", *evaluations), side_by_side(list(evaluations.values())))
    skipped = {name: why for one in evaluations.values() for name, why in one.skipped.items()}
    files = "<h2>Files skipped</h2>" + _table("files", ("File", "Why"), skipped.items()) if skipped else ""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
<p>{escape(subtitle)}</p>
{comparison}
{"".join(_section(name, evaluation) for name, evaluation in evaluations.items())}
{files}
</html>
"""


def _section(profile: str, evaluation: Evaluation) -> str:
    figures = "".join(
        f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in evaluation.figures().items()
    )
    warnings = "".join(f'<p class="warning">{escape(warning)}</p>' for warning in evaluation.warnings)
    return f"""<h2>Profile {profile}</h2>
{warnings}
<dl>{figures}</dl>
<p>Rank-1 is how often the nearest person is the right one. At the equal error rate, as many pairs of one
person are refused as pairs of two are accepted. A photo with no face found counts as a miss.</p>
<h3>At a kiosk (open set)</h3>
<p>Some people are enrolled and the other photos are tried, under the automatic thresholds, in {DRAWS} random
draws. Strangers are the people left out. An impostor claims to be someone else who is enrolled.</p>
{_table("rates", KIOSK_COLUMNS, map(kiosk_row, evaluation.kiosks))}
<div class="charts">
<figure><h3>Distances</h3><figcaption>The less the two overlap, the better.</figcaption>
{distance_histograms(evaluation.genuine, evaluation.impostor)}</figure>
<figure><h3>DET curve</h3><figcaption>Lower left is better. The dot is the equal error rate.</figcaption>
{det_curve(evaluation.curve)}</figure>
</div>
"""


def _table(kind: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div class="table"><table class="{kind}"><tr>{head}</tr>{body}</table></div>'
