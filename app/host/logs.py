"""Logs as one JSON object a line, on standard error."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
_UPGRADE_WARNINGS = ("Unsupported upgrade request", "No supported WebSocket library")


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            entry = {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "message": record.getMessage(),
                **getattr(record, "facts", {}),
            }
            if request_id := REQUEST_ID.get():
                entry["request_id"] = request_id
            if record.exc_info:
                entry["exception"] = logging.Formatter().formatException(record.exc_info)
            sys.stderr.write(json.dumps(entry) + "\n")
        except Exception:  # a full disk must not fail the request
            self.handleError(record)


def log_as_json(level: str) -> None:
    """Send the service's and uvicorn's logs to standard error, from `level` up."""
    for name, least in (("app", level.upper()), ("uvicorn", level.upper()), ("py.warnings", "WARNING")):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_JsonLines()], False
        logger.setLevel(least)
    # The access log's lines hold paths and queries, and so people's ids.
    logging.getLogger("uvicorn.access").handlers = []
    logging.getLogger("uvicorn.access").propagate = False
    # Declining a client's offer of HTTP/2 is routine, yet uvicorn warns of it twice at each request.
    logging.getLogger("uvicorn.error").filters = [
        lambda record: not str(record.msg).startswith(_UPGRADE_WARNINGS)
    ]
    logging.captureWarnings(True)
