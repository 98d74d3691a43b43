"""Signing in to servers. The flows are the SDK's, which is imported only once a server asks for them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.config import Launch
from gateway.config.secrets import Secrets
from gateway.state import Store

if TYPE_CHECKING:
    from gateway.downstream.oauth.sign_in import SignIn


@dataclass
class SignIns:
    """What the sign-ins of one gateway have in common."""

    data: Store
    secrets: Secrets
    config_path: Path
    serves_http: bool = False
    address: str | None = None
    """Where a browser reaches this gateway, if one can."""
    waiting: int = 0
    """How many servers wait for a sign-in."""

    def of(self, launch: Launch) -> "SignIn":
        from gateway.downstream.oauth.sign_in import SignIn

        return SignIn(launch, self)
