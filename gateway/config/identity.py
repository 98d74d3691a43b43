"""The `jwt` section."""

from gateway.config.section import Section


class JwtConfig(Section):
    """Tokens from an identity provider."""
