"""The attendance sheet."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field

from app.schemas.events import VisitFilter


class AttendanceFilter(VisitFilter):
    absent: bool = Field(False, description="True lists the active people who did not come, and no others.")


class Attendance(BaseModel):
    """One person on one day of the collection's time zone. A visit counts for the day on which it began."""

    date: date
    person_id: str
    first_time: datetime | None = Field(description="In the collection's zone. Null for somebody absent.")
    last_time: datetime | None = Field(description="When the day's last visit ended.")
    visits: int
    metadata: dict[str, Any] = Field(description="The person's, as it is now.")
