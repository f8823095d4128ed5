"""`lbph evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from app.cli.terminal import printable, progress_bar, progress_shown, say
from app.errors import Refusal
from app.profiles import PROFILES, profile_class
from app.settings import load_settings


def evaluate(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Photos, in a sub-folder a person.")
    ],
    probes: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Enrol from FOLDER, and probe with these photos."),
    ] = None,
    profile: Annotated[
        list[str] | None,
        typer.Option(help=f"One of {', '.join(PROFILES)}; robust by default. Repeat it to compare several."),
    ] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The photos are face crops already.")] = False,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")] = None,
) -> None:
    """Measure accuracy on your own labelled photos. Nothing is stored, and no database is opened."""
    from app.evaluation.photos import read_folders
    from app.evaluation.report import html_report
    from app.evaluation.summary import evaluate_profile, side_by_side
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
    reader, folders = FaceReader(settings), [folder, probes] if probes else [folder]
    evaluations, skipped = {}, dict[str, str]()
    for name, measured in profiles.items():
        with progress_bar("Reading photos") as show:
            people, unread = read_folders(folders, measured, reader, not cropped, show)
        for file in sorted(unread.keys() - skipped.keys()):
            say(f"Skipped {file}: {unread[file]}")
        skipped |= unread
        with progress_shown("Matching"):
            evaluations[name] = evaluate_profile(measured, people)
    setup = f"Profile {', '.join(profiles)}; "
    setup += "images taken as face crops." if cropped else f"detector {reader.detector}."
    setup += f" Probes from {probes.resolve().name}." if probes else ""
    print(printable(setup))
    if len(evaluations) > 1:
        _print_table("Side by side", side_by_side(evaluations))
    for name, evaluation in evaluations.items():
        if len(evaluations) == 1:
            print("\n".join(f"{label}: {value}" for label, value in evaluation.figures.items()))
        _print_table(f"Open-set rates of {name} under the automatic thresholds", evaluation.kiosks)
        for warning in evaluation.warnings:
            print(f"Warning: {warning}")
    if report:
        page = html_report(evaluations, skipped, f"Accuracy on {folder.resolve().name}", setup)
        report.write_text(page, encoding="utf-8", errors="replace")
        say(f"The report is in {report}.")


def _print_table(title: str, rows: list[dict[str, str]]) -> None:
    columns = (Column(name.replace(" ", "\n"), justify="right") for name in rows[0])
    table = Table(*columns, title=f"\n{title}", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row.values())
    Console().print(table)
