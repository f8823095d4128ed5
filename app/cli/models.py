"""`lbph models`."""

from typing import Annotated

import typer

from app.cli.terminal import progress_shown, say
from app.errors import Refusal
from app.host.model_files import MODEL_FILES
from app.settings import load_settings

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
    folder, failed = load_settings().model_dir.absolute(), False
    for model in (MODEL_FILES[name] for name in wanted):
        try:
            with progress_shown(model.name):
                model.pull(folder)
            say(f"{model.name} ({model.licence}) is in {folder / model.file}. {model.next_step}")
        except Refusal as refusal:  # one failure does not stop the other downloads
            say(f"Error: {refusal.detail}")
            failed = True
    raise typer.Exit(int(failed))


@models.command("list")
def list_() -> None:
    """Show which models are in LBPH_MODEL_DIR, with their sizes and licences."""
    folder = load_settings().model_dir
    say(f"Folder: {folder.resolve()}")
    for model in MODEL_FILES.values():
        size = f"{model.size / 1e6:.1f} MB"
        print(f"{model.name}  {model.state(folder):7}  {size:>7}  {model.licence:10}  {model.file}")
