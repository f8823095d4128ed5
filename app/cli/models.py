"""`lbph models`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.terminal import say
from app.errors import Refusal
from app.settings import load_settings
from app.weights.model_files import MODEL_FILES

models = typer.Typer(no_args_is_help=True, help="Optional model files.")


@models.command()
def pull(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"{' or '.join(MODEL_FILES)}. Without a name, all of them.")
    ] = None,
) -> None:
    """Download models into LBPH_MODEL_DIR, from huggingface.co or the mirror that HF_ENDPOINT names."""
    wanted = [name.lower() for name in names or MODEL_FILES]
    if unknown := [name for name in wanted if name not in MODEL_FILES]:
        raise Refusal("not_found", f"There is no model {unknown[0]}. Choose {' or '.join(MODEL_FILES)}.")
    folder = load_settings().model_dir
    # One failure does not stop the other downloads.
    fetched = [_pull(name, folder) for name in wanted]
    if not all(fetched):
        raise typer.Exit(1)


def _pull(name: str, folder: Path) -> bool:
    model = MODEL_FILES[name]
    try:
        with progress_bar(name) as show:
            path = model.pull(folder, lambda done: show(done, model.size))
    except Refusal as refusal:
        say(f"Error: {refusal.detail}")
        return False
    say(f"{name} ({model.licence}) is in {path}. {model.next_step}")
    return True


@models.command("list")
def list_() -> None:
    """Show which models are in LBPH_MODEL_DIR, with their sizes and licences."""
    folder = load_settings().model_dir
    say(f"Folder: {folder.resolve()}")
    for model in MODEL_FILES.values():
        size = f"{model.size / 1e6:.1f} MB"
        print(f"{model.name}  {model.state(folder):7}  {size:>7}  {model.licence:10}  {model.file}")
