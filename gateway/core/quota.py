"""What a team may ask, and how much of it is in use. All its users share one."""

from dataclasses import dataclass, field

from gateway.config.teams import Limits
from gateway.core.records import Record
from gateway.downstream.pool import Owner, Pool
from gateway.downstream.server import Server
from gateway.errors import Overloaded, Unavailable
from gateway.state import Rates, StoreError

USER_IDLE_SECONDS = 30 * 60


@dataclass
class Quota:
    limits: Limits
    rates: Rates
    in_flight: int = 0
    _user_servers: set[Server] = field(default_factory=set)

    async def check_rate(self, record: Record, per_minute: int) -> None:
        kind = "searches" if record.method == "search" else "calls"
        try:
            wait = await self.rates.take(f"{kind}:{record.caller.team}", per_minute)
        except StoreError:
            raise Unavailable("The team's rate limit cannot be checked just now. Try again shortly.") from None
        if wait:
            raise Overloaded(f"The team is at its limit of {per_minute} {kind} a minute. Try again in {wait:.1f} s.")

    def connect(self, pool: Pool, user: Owner) -> Server:
        """Start a connection that is one named user's own."""
        self._user_servers = {server for server in self._user_servers if server.is_active}
        if (limit := self.limits.user_connections) and len(self._user_servers) >= limit:
            ending = f"Each ends after {USER_IDLE_SECONDS // 60} idle minutes."
            raise Overloaded(f"The team's users hold all its {limit} connections. {ending}")
        server = pool.server_for(user)
        server.idle_seconds = server.idle_seconds or USER_IDLE_SECONDS
        server.start()
        self._user_servers.add(server)
        return server
