"""`lbph rebuild`."""

from typing import Annotated

import typer

from app.cli.terminal import opened_service, progress_bar, say
from app.profiles import ProfileName
from app.schemas.collections import CollectionChange
from app.schemas.common import DEFAULT_COLLECTION
from app.settings import load_settings


def rebuild(
    profile: Annotated[ProfileName, typer.Option(help="The profile to switch to.")],
    collection: Annotated[str, typer.Option(help="The collection to switch.")] = DEFAULT_COLLECTION,
) -> None:
    """Switch a collection to another profile, from its stored crops. Servers can keep running.

    If it is interrupted, nothing has changed, and running it again carries on from there.
    """
    from app.services.api_keys import COMMAND
    from app.services.collections import change_collection

    settings = load_settings()
    # LBPH_PROFILE may name the new profile already, which any other command would refuse.
    unopposed = settings.model_copy(update=dict.fromkeys(settings.default_profile_options))
    with opened_service(settings=unopposed) as service, progress_bar("Rebuilding") as show:
        service.settings = settings
        changed = change_collection(service, COMMAND, collection, CollectionChange(profile=profile), show)
    say(f"The collection {changed.name} has the profile {profile}, with {changed.sample_count} samples.")
