"""The gateway's own log, on standard error."""

import json
import logging
import sys
from datetime import UTC, datetime

from gateway.config.operations import LogConfig
from gateway.config.secrets import Secrets
from gateway.text import printable


class SafeFormatter(logging.Formatter):
    """Hides secrets, and indents a message's further lines so that none can pose as an entry."""

    def __init__(self, secrets: Secrets) -> None:
        super().__init__("toolsift: %(message)s")
        self.secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return printable(self.secrets.hide(super().format(record)), keep="\n").replace("\n", "\n    ")


class JsonFormatter(SafeFormatter):
    """One line of ASCII for each entry. Secrets are hidden first, since escapes would disguise them."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self.secrets.hide(record.getMessage()),
        }
        if record.exc_info:
            entry["exception"] = self.secrets.hide(self.formatException(record.exc_info))
        return json.dumps(entry)


def start_logging(secrets: Secrets, settings: LogConfig) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter((JsonFormatter if settings.format == "json" else SafeFormatter)(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("gateway").setLevel(settings.level.upper())
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its tracebacks repeat what the gateway says in words
