"""A log line for each event, as JSON or as text. None holds anything that a caller sent."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        details: dict[str, Any] = dict(getattr(record, "details", {}))
        if record.exc_info and record.exc_info[0]:
            # Without its message, which may quote the input.
            details["error"] = record.exc_info[0].__name__
            details["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        if not self._as_json:
            return " ".join([record.getMessage(), *(f"{k}={v}" for k, v in details.items())])
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        return json.dumps({"time": time, "level": level, "message": record.getMessage(), **details})


def configure_logs(format: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json=format == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    for package in ("foveate_runtime", "foveate_server"):
        logging.getLogger(package).setLevel(level.upper())
