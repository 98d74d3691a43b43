"""The sections for running a gateway as a service."""

from typing import Literal

from gateway.config.section import Section


class LogConfig(Section):
    """The gateway's own log, on standard error."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug` adds the log lines of servers that belong to no caller."""


class StateConfig(Section):
    """Where replicas keep what they share."""


class TracingConfig(Section):
    """OpenTelemetry spans."""
