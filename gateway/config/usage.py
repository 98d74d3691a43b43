"""The `usage` section."""

from gateway.config.section import Section


class UsageConfig(Section):
    """The record of searches and calls that `insights` reads."""
