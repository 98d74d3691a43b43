"""What all of a gateway's servers share."""

from dataclasses import dataclass, field

from gateway.config.secrets import Secrets
from gateway.downstream.oauth import SignIns
from gateway.downstream.trees import Trees
from gateway.downstream.turns import Turns
from gateway.state import Store
from gateway.tasks import Tasks


@dataclass
class Fleet:
    cache: Store
    secrets: Secrets
    sign_ins: SignIns
    trees: Trees = field(default_factory=Trees)
    turns: Turns = field(default_factory=Turns)
    supervisors: Tasks = field(default_factory=Tasks)

    async def aclose(self) -> None:
        """Wait for the servers, which have been told to stop."""
        await self.supervisors.finish()
        await self.trees.aclose()
