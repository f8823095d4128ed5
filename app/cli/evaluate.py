"""`lbph evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import say
from app.errors import Refusal
from app.profiles import ProfileName, profile_class
from app.settings import load_settings

if TYPE_CHECKING:
    from app.evaluation.summary import Evaluation


def evaluate(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Photos, in a sub-folder a person.")
    ],
    profile: Annotated[ProfileName, typer.Option(help="The profile to measure.")] = "robust",
    cropped: Annotated[bool, typer.Option("--cropped", help="The photos are face crops already.")] = False,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")] = None,
) -> None:
    """Measure accuracy on your own labelled photos. Nothing is stored, and no database is opened."""
    from rich.console import Console
    from rich.progress import Progress

    from app.evaluation.photos import read_album
    from app.evaluation.report import html_report
    from app.evaluation.summary import evaluate_album
    from app.services.faces import FaceReader

    if report and not report.parent.is_dir():
        raise Refusal("invalid_request", f"There is no folder {report.parent} to write the report in.")
    settings = load_settings()
    measured = profile_class(profile)().with_models(settings.model_dir)
    measured.load()
    reader = FaceReader(settings)
    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task("Reading photos", total=None)

        def show(step: str, done: int, total: int) -> None:
            progress.update(bar, description=step, completed=done, total=total)

        evaluation = evaluate_album(read_album(folder, measured, reader, not cropped, show), measured, show)
    for name, why in evaluation.skipped.items():
        say(f"Skipped {name}: {why}")
    setup = f"Profile {profile}, " + (
        "images taken as face crops." if cropped else f"detector {reader.detector}."
    )
    print(setup)
    _print_results(evaluation)
    if report:
        page = html_report(evaluation, f"Accuracy on {folder.resolve().name}", setup)
        report.write_text(page, encoding="utf-8", errors="replace")
        say(f"The report is in {report}.")


def _print_results(evaluation: "Evaluation") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from app.evaluation.summary import KIOSK_COLUMNS, kiosk_row

    for name, value in evaluation.figures():
        print(f"{name}: {value}")
    columns = (Column(name.replace(" ", "\n"), justify="right") for name in KIOSK_COLUMNS)
    table = Table(*columns, title="\nOpen-set rates under the automatic thresholds", box=box.SIMPLE_HEAD)
    for result in evaluation.kiosks:
        table.add_row(*kiosk_row(result))
    Console().print(table)
