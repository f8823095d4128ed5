"""What every rule needs at hand."""

from app.errors import Refusal
from app.matching.profile import Profile
from app.schemas.collections import ThresholdSource
from app.schemas.common import DEFAULT_COLLECTION
from app.services.faces import FaceReader
from app.services.galleries import Galleries, View
from app.settings import Settings
from app.storage.database import Database


class Service:
    """Made by `startup.open_service`."""

    def __init__(self, settings: Settings, database: Database, default_profile: Profile) -> None:
        self.settings = settings
        self.database = database
        self.galleries = Galleries(database)
        self.faces = FaceReader(settings)
        self._default_profile = default_profile

    def thresholds(self, view: View) -> tuple[float, float]:
        """Those in force for identify and for verify."""
        fixed = {
            "collection": view.row.threshold,
            "setting": self.settings.threshold,
            "automatic": None,
        }[self.threshold_source(view)]
        return (view.thresholds.identify, view.thresholds.verify) if fixed is None else (fixed, fixed)

    def threshold_source(self, view: View) -> ThresholdSource:
        """Say where the thresholds in force come from."""
        if view.row.threshold is not None:
            return "collection"
        # LBPH_THRESHOLD was chosen for the profile found at the start, and may admit anyone under another.
        applies = view.row.name == DEFAULT_COLLECTION and view.profile == self._default_profile
        return "setting" if applies and self.settings.threshold is not None else "automatic"

    def finish_erasure(self) -> None:
        if not self.database.scrub():
            raise Refusal(
                "wipe_pending",
                "The data is erased from every table, but a long read such as an export still pins its bytes "
                "in SQLite's files. A running server wipes them as soon as that read ends.",
            )
