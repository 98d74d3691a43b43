"""The gateway's own log, on standard error."""

import logging
import sys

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


def start_logging(secrets: Secrets, settings: LogConfig) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(SafeFormatter(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("gateway").setLevel(settings.level.upper())
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its tracebacks repeat what the gateway says in words
