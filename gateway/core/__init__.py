"""The gateway itself, and a team's view of it."""

from gateway.core.gateway import Gateway
from gateway.core.team import Call, Team

__all__ = ["Call", "Gateway", "Team"]
