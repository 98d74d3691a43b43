"""The gateway's life: its servers, its teams, and changes to its config."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from time import monotonic
from typing import Self

import anyio

from gateway.config import Caller, Config, Launch
from gateway.core.approvals import Approvals
from gateway.core.audit import Audit, keep_audit
from gateway.core.finder import Finder
from gateway.core.link import Link
from gateway.core.questions import Questions
from gateway.core.quota import USER_IDLE_SECONDS, Quota
from gateway.core.services import Services
from gateway.core.team import Team
from gateway.core.tracing import trace_requests
from gateway.core.usage import record_usage
from gateway.downstream.fleet import Fleet
from gateway.downstream.oauth import SignIns
from gateway.downstream.pool import Pool
from gateway.state import open_state

logger = logging.getLogger(__name__)

ATTENDANTS = (keep_audit, record_usage, trace_requests)
"""What watches the gateway's requests, from its start to its end."""


class Gateway:
    """Nothing is started for a team until someone asks for that team."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.state = open_state(config.settings)
        self.secrets = config.secrets
        """Those of every config so far: a server that still runs may print an old one."""
        self.reload_error: str | None = None
        """Why the config on disk is not the one in use."""
        self.on_reload: list[Callable[[], None]] = []
        finder, data = Finder(config.settings.search, self.state.cache), self.state.data
        self.audit, self.approvals = Audit(self), Approvals(data, self.secrets)
        self.services = Services(finder, data, config.settings.results, self.approvals, Questions(data))
        self.tasks = self.services.tasks
        self.teams: dict[Caller, Team] = {}
        self.sign_ins = SignIns(data, self.secrets, config.path)
        self._fleet = Fleet(self.state.cache, self.secrets, self.sign_ins)
        self._pools: dict[Launch, Pool] = {}
        self._quotas: dict[str, Quota] = {}
        self._finding = self.tasks.start(finder.run())
        self.tasks.start(self._forget_idle_users())
        self.tasks.start(self.approvals.follow(self._link_all))

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Config) -> AsyncIterator[Self]:
        gateway = cls(config)
        attending = AsyncExitStack()
        try:
            for attend in ATTENDANTS:
                await attending.enter_async_context(attend(gateway))
            yield gateway
        finally:
            with anyio.CancelScope(shield=True):
                await attending.aclose()
                await gateway._close()

    def team(self, caller: Caller) -> Team:
        """The caller's view of its team, which must be one of the config's."""
        if (team := self.teams.get(caller)) is None:
            quota = self._quotas.setdefault(caller.team, Quota(self.config.teams[caller.team].limits, self.state.rates))
            team = self.teams[caller] = Team(caller, quota, self.services)
            self._link(team)
        return team

    @property
    def calls_in_flight(self) -> int:
        return sum(quota.in_flight for quota in self._quotas.values())

    def reconfigure(self, config: Config) -> None:
        """Servers whose definition is unchanged run on. The others stop once their calls have finished."""
        before, self.config = self.config, config
        self.secrets.update(config.secrets)
        self.services.results = config.settings.results
        if config.settings.search != before.settings.search:
            self._finding.cancel()
            self.services.finder = Finder(config.settings.search, self.state.cache)
            self._finding = self.tasks.start(self.services.finder.run())
        for name in self._quotas.keys() & config.teams.keys():
            self._quotas[name].limits = config.teams[name].limits
        self._link_all()
        for notify in self.on_reload:
            notify()

    def _link_all(self) -> None:
        for team in self.teams.values():
            self._link(team)
        self._retire_unused()

    def _link(self, team: Team) -> None:
        caller, config = team.caller, self.config
        if (settings := config.teams.get(caller.team)) is None:
            return team.configure((), None)
        pools = {key: self._pool(config.launch(key, caller)) for key in settings.servers}
        return team.configure(
            (Link(key, caller, config, pool, team.quota, self.services) for key, pool in pools.items()),
            settings.overview,
        )

    def _pool(self, launch: Launch) -> Pool:
        if launch not in self._pools:
            self._pools[launch] = Pool(launch, self._fleet)
            if launch.problem:
                logger.warning("%s is kept off: %s", launch.server, launch.problem)
        return self._pools[launch]

    def _retire_unused(self) -> None:
        for launch, pool in list(self._pools.items()):
            for owner in pool.servers.keys() - pool.watchers.values():
                self.tasks.start(pool.servers.pop(owner).retire())
            if not pool.watchers:
                self.tasks.start(self._pools.pop(launch).aclose())

    async def _forget_idle_users(self) -> None:
        while True:
            await asyncio.sleep(60)
            for caller, team in list(self.teams.items()):
                is_in_use = team.watchers or any(
                    link.is_running for link in team.links.values() if link.owner == caller
                )
                if caller.user and not is_in_use and monotonic() - team.used_at > USER_IDLE_SECONDS:
                    self.teams.pop(caller).configure((), None)
            self._retire_unused()

    async def _close(self) -> None:
        await asyncio.sleep(0)  # a task that has not begun would skip its clean-up
        await self.tasks.aclose()
        await asyncio.gather(*(pool.aclose() for pool in self._pools.values()))
        await self._fleet.aclose()
        await self.state.aclose()
