"""`lbph evaluate`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.progress import progress_shown
from app.cli.terminal import printable, say
from app.errors import Refusal
from app.profiles import PROFILES, profile_class
from app.settings import load_settings

if TYPE_CHECKING:
    from app.evaluation.summary import Evaluation


def evaluate(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Photos, in a sub-folder a person.")
    ],
    probes: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Enrol from FOLDER only, and probe with these photos."
        ),
    ] = None,
    profile: Annotated[
        list[str] | None,
        typer.Option(help=f"One of {', '.join(PROFILES)}; robust by default. Repeat it to compare several."),
    ] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The photos are face crops already.")] = False,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")] = None,
) -> None:
    """Measure accuracy on your own labelled photos. Nothing is stored, and no database is opened."""
    from app.evaluation.photos import read_album
    from app.evaluation.report import html_report
    from app.evaluation.summary import evaluate_album
    from app.services.pipeline import FaceReader

    if report and not report.parent.is_dir():
        raise Refusal("invalid_request", f"There is no folder {report.parent} to write the report in.")
    if probes and probes.samefile(folder):
        raise Refusal("invalid_request", "--probes names the folder to enrol from. Leave it out.")
    settings = load_settings()
    if unknown := set(profile or ()) - set(PROFILES):
        raise typer.BadParameter(f"'{min(unknown)}' is not one of {', '.join(PROFILES)}.")
    profiles = {name: profile_class(name)().with_models(settings.model_dir) for name in profile or ["robust"]}
    for measured in profiles.values():
        measured.load()
    reader = FaceReader(settings)
    evaluations = {}
    with progress_shown() as progress:
        bar = progress.add_task("Reading photos", total=None)

        def show(step: str, done: int, total: int) -> None:
            progress.update(bar, description=step, completed=done, total=total)

        for name, measured in profiles.items():
            enrolled = read_album(folder, measured, reader, not cropped, show)
            probed = read_album(probes, measured, reader, not cropped, show, enrolled) if probes else None
            evaluations[name] = evaluate_album(enrolled, measured, show, probed)
    for name, why in {name: why for one in evaluations.values() for name, why in one.skipped.items()}.items():
        say(f"Skipped {name}: {why}")
    setup = f"Profile {', '.join(profiles)}; "
    setup += "images taken as face crops." if cropped else f"detector {reader.detector}."
    setup += f" Probes from {probes.resolve().name}." if probes else ""
    print(printable(setup))
    _print_results(evaluations)
    if report:
        page = html_report(evaluations, f"Accuracy on {folder.resolve().name}", setup)
        report.write_text(page, encoding="utf-8", errors="replace")
        say(f"The report is in {report}.")


def _print_results(evaluations: dict[str, "Evaluation"]) -> None:
    from app.evaluation.summary import KIOSK_COLUMNS, kiosk_row, side_by_side

    first, *rest = evaluations.values()
    if rest:
        _print_table("Side by side", ["", *evaluations], side_by_side([first, *rest]))
    else:
        for label, value in first.figures().items():
            print(f"{label}: {value}")
    columns = [name.replace(" ", "\n") for name in KIOSK_COLUMNS]
    for name, evaluation in evaluations.items():
        title = f"Open-set rates of {name} under the automatic thresholds"
        _print_table(title, columns, map(kiosk_row, evaluation.kiosks))
        for warning in evaluation.warnings:
            print(f"Warning: {warning}")


def _print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(name, justify="right") for name in columns), title=f"\n{title}", box=box.SIMPLE_HEAD
    )
    for row in rows:
        table.add_row(*row)
    Console().print(table)
