"""A write that shows whether the history can be written, and leaves nothing behind."""

from app.storage import events, tables
from app.storage.collections import CollectionRow
from app.storage.database import Transaction


def add_and_erase_event(tx: Transaction, held: CollectionRow) -> None:
    """Touch the pages that a visit would. A write that changes no page succeeds even on a full disk."""
    if event := events.add(tx, held, "read", events.Origin()):
        events.erase(tx, held.key, tables.events.c.time == event)
