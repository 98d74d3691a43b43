"""One supervised connection: started when it is needed, and restarted when it breaks.

One task owns the connection. It opens it, watches it, closes it, and only then opens the next.

    stopped    -- start(), or a call -->              queued      (behind other servers that are starting)
    queued     -- its turn, or a call waits -->       connecting
    connecting -- the tools have been listed -->      serving     (`session` is set)
    connecting -- it fails -->                        backing off (`failure` is set)
    serving    -- the connection ends -->             backing off
    backing off -- time passes, or a call waits -->   queued      (after a sign-in, if it lacks one)
    any        -- stop(), or it is idle too long -->  stopped
    any        -- close(), or retire() -->            closed, for good
"""

import asyncio
import logging
import math
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

import anyio
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ResourceUpdated, ServerEvent, ToolsListChanged
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from gateway.calls.client import Client
from gateway.catalog import Listing
from gateway.config import ServerSpec, Timeouts
from gateway.errors import CallError, Interrupted, NotDelivered, Unavailable
from gateway.redaction import ServerRedactor
from gateway.sources.base import Failure, Listener
from gateway.sources.http.refusals import CREDENTIALS, Refused
from gateway.sources.mcp.connect import ConnectAttempt
from gateway.sources.mcp.late_lists import LateLists
from gateway.sources.mcp.runtime import McpRuntime
from gateway.sources.mcp.session.base import Session
from gateway.sources.mcp.subscriptions import Subscriptions
from gateway.sources.mcp.throttle import EventThrottle
from gateway.util.open_files import is_shortage
from gateway.util.tasks import MAX_BACKOFF_SECONDS, backoff, wait_for
from gateway.util.values import Json

if TYPE_CHECKING:
    from gateway.sources.oauth.sign_in import SignIn

logger = logging.getLogger(__name__)

MIN_BACKOFF_SECONDS = 2
"""A call cuts the backoff after a failed start short, but to no less than this."""
RETRY_PATIENCE_SECONDS = 5
"""How long a call waits for a server whose last start failed."""
STABLE_SECONDS = 30
MIN_LIST_PAUSE_SECONDS = 0.1
MAX_LIST_PAUSE_SECONDS = 5
"""The pause between two reads of the tools grows to this while the server keeps reporting changes."""


class Supervisor:
    def __init__(
        self,
        spec: ServerSpec,
        timeouts: Timeouts,
        last_listing: Listing | None,
        runtime: McpRuntime,
        on_change: Callable[["Supervisor", ServerEvent | None], None],
    ) -> None:
        self.spec = spec
        self.session: Session | None = None
        self.listing = last_listing
        self.first_listing: Listing | None = None
        """The tools as they were right after the start, before any call could have changed them."""
        self.failure: Failure | None = None
        """Why the last start failed."""
        self.lacks_resources = False
        """Whether the last start failed for lack of open files or processes."""
        self.start_seconds = 0.0
        self._timeouts = timeouts
        self._runtime = runtime
        self._on_change = on_change
        self._sign_in = runtime.sign_ins.for_server(spec) if spec.auth and not spec.problem else None
        self._scope: anyio.CancelScope | None = None
        self._task: asyncio.Task[None] | None = None
        self._attempted = asyncio.Event()
        self._call_waits = asyncio.Event()
        self._tools_changed = asyncio.Event()
        self._no_start_before = 0.0
        self._retry_after = 0.0
        self.used_at = monotonic()
        self._users = 0
        self._stops_when_idle = False
        self._default_idle_seconds: float | None = None
        self._is_closed = False
        self._subscriptions = Subscriptions(runtime.subscription_slots)
        self._lists = LateLists(runtime.supervisors, self._on_event)
        self._events = EventThrottle(self._pass_on)

    @property
    def is_active(self) -> bool:
        return self._scope is not None

    @property
    def is_busy(self) -> bool:
        return bool(self._users or (self.session and self.session.is_busy))

    @property
    def can_make_room(self) -> bool:
        """Whether stopping it would disturb no call and no subscription, and could free what a start lacks."""
        return not (self._is_needed or self.lacks_resources)

    def start(self, after: "Supervisor | None" = None) -> None:
        """Start, once the stopped connection `after` has released its process and files."""
        if self._scope is None and not self._is_closed:
            self._scope = anyio.CancelScope()
            self.used_at = monotonic()
            previous = [each._task for each in (self, after) if each and each._task]
            self._task = self._runtime.supervisors.start(self._supervise(self._scope, previous))

    def stop_when_idle(self, default_seconds: float | None) -> None:
        """From now on, stop after the server's `idle_seconds` without a call, or else after `default_seconds`."""
        self._stops_when_idle = True
        self._default_idle_seconds = default_seconds

    def set_timeouts(self, timeouts: Timeouts) -> None:
        if timeouts.refresh_seconds != self._timeouts.refresh_seconds:
            self._tools_changed.set()  # so that the wait for the next refresh begins again
        self._timeouts = timeouts
        if self.session:
            self.session.in_flight.seconds = timeouts.call_seconds

    def stop(self) -> None:
        if self._scope:
            self._scope.cancel()
        self._scope = self.session = None
        self._wake_callers()

    async def wait_until_stopped(self) -> None:
        if self._task and not self.is_active:
            await asyncio.wait([self._task])

    async def retire(self) -> None:
        """Stop for good, once the calls in flight have finished."""
        try:
            while self.is_busy:
                await asyncio.sleep(0.05)
        finally:
            self.close()

    def close(self) -> None:
        self._is_closed = True
        self.stop()

    async def ready(self) -> Session:
        """Return the live session. A server that is not running is started, and its list read, first."""
        self.used_at = monotonic()
        if self.session and not self.session.transport.ended.is_set():
            return self.session
        if monotonic() >= self._no_start_before and not self._is_closed:
            self._users += 1
            try:
                self.start()
                self._call_waits.set()
                await wait_for(self._attempted, RETRY_PATIENCE_SECONDS if self.failure else None)
            finally:
                self._users -= 1
        if self.session is None:
            raise Unavailable(f"The server `{self.spec.server}` is unavailable: {self.failure or 'it was stopped.'}")
        return self.session

    async def request(self, method: str, params: Json, client: Client | None) -> Json:
        """Send a request on the live connection. Raises `NotDelivered` if that is lost before the request leaves."""
        session = self.session
        if session is None:
            raise self._not_delivered("the connection was lost")
        self._users += 1
        try:
            return await session.request(method, params, client)
        except Refused as error:
            # A server that refuses the whole session is connected anew, which tells if its key is dead.
            if error.status in CREDENTIALS and await session.end_if_locked_out():
                raise self._not_delivered(error) from None
            message = f"The server `{self.spec.server}` refused the request: {error}. The call did not run."
            raise Unavailable(message) from None
        except NotDelivered as error:
            raise self._not_delivered(error) from None
        except Interrupted as error:
            message = f"The server `{self.spec.server}` did not finish: {error}. The call may have run."
            raise Interrupted(f"{message} Check before repeating it.") from None
        finally:
            self._users -= 1
            self.used_at = monotonic()

    def _not_delivered(self, reason: object) -> NotDelivered:
        return NotDelivered(f"The server `{self.spec.server}` is unavailable: {reason}.")

    async def entries(self, kind: str, cached: list[Any]) -> list[Any]:
        """List prompts, resources or templates, without a long wait. A server that is not running is started."""
        was_running = self.session is not None

        async def ask() -> list[Any]:
            if was_running and self.session is None:
                raise NotDelivered("the connection was lost")
            return await (self.session or await self.ready()).entries(kind)

        return await self._lists.read(kind, ask, cached)

    async def current_entries(self, kind: str) -> list[Any]:
        """List prompts, resources or templates, however long the server takes. Raises what the server does."""
        session = await self.ready()
        return await self._lists.read_to_end(kind, lambda: session.entries(kind))

    async def subscribe(self, uri: str, listener: Listener) -> None:
        await self._subscriptions.add(await self.ready(), uri, listener)

    def unsubscribe(self, uri: str, listener: Listener) -> None:
        self._subscriptions.remove(self.session, uri, listener)

    async def _supervise(self, scope: anyio.CancelScope, previous: list[asyncio.Task[None]]) -> None:
        if previous:
            await asyncio.wait(previous)
        with scope:
            early_ends = failed_starts = 0
            while True:
                began = monotonic()
                async with self._runtime.start_limiter.take(self._call_waits) as on_start:
                    had_started = await self._run_connection(self._first_attempt(), on_start)
                early_ends = 0 if had_started and monotonic() - began > STABLE_SECONDS else early_ends + 1
                failed_starts = 0 if had_started else failed_starts + 1
                if failed_starts:
                    rest = min(backoff(failed_starts - 1), MIN_BACKOFF_SECONDS) if self.spec.command else 0
                    rest = max(rest, self._retry_after)
                    self._no_start_before = 0 if self.lacks_resources else monotonic() + rest
                    self._wake_callers()
                    self._on_change(self, None)
                if sign_in := self._missed_sign_in:
                    await self._wait_for_sign_in(sign_in)
                else:
                    await wait_for(self._call_waits, max(backoff(early_ends), self._retry_after))
                if self._is_idle:
                    self.stop()
                    return

    @property
    def _missed_sign_in(self) -> "SignIn | None":
        return self._sign_in if self._sign_in and self._sign_in.missed.is_set() else None

    async def _wait_for_sign_in(self, sign_in: "SignIn") -> None:
        """Wait for the sign-in. Meanwhile calls are told to sign in, and only one a minute tries the server."""
        since = monotonic()
        while not await sign_in.wait_for_renewal(unless=self._call_waits):
            if monotonic() - since > MAX_BACKOFF_SECONDS:
                sign_in.missed.clear()
                break
            self._wake_callers()

    def _first_attempt(self) -> ConnectAttempt:
        is_legacy = (
            self.listing is not None and self.listing.hello.get("protocolVersion") in HANDSHAKE_PROTOCOL_VERSIONS
        )
        is_sse = self.spec.type == "sse"
        redactor = ServerRedactor(self._runtime.redactor, lambda: (self.spec,))
        return ConnectAttempt(
            self.spec, self._timeouts, self._runtime, self._sign_in, redactor, probe=not is_legacy, sse=is_sse
        )

    async def _run_connection(self, attempt: ConnectAttempt, on_start: Callable[[], object]) -> bool:
        """Connect, and serve until the connection ends. Returns whether it got as far as serving."""
        began = monotonic()
        had_started = False
        error = None
        try:
            with anyio.fail_after(self._timeouts.start_seconds) as deadline:
                async with attempt.connect(self._on_event) as session:
                    listing = await session.listing()
                    deadline.deadline = math.inf
                    had_started = True
                    self.start_seconds = monotonic() - began
                    on_start()
                    await self._serve(session, listing)
        except Exception as caught:
            error = caught
        if error and (fallback := attempt.fallback(error)):
            return await self._run_connection(fallback, on_start)
        self.lacks_resources = not had_started and is_shortage(error)
        self._retry_after = 0 if had_started else attempt.retry_after
        self._log_end(attempt, error, had_started)
        return had_started

    async def _serve(self, session: Session, listing: Listing) -> None:
        self.session = session
        self.failure = None
        self.lacks_resources = False
        self.set_timeouts(self._timeouts)  # they may have changed during the start
        self.listing = self.first_listing = listing
        self._on_change(self, ToolsListChanged())
        self._wake_callers()
        session.tasks.start(self._follow_list(session))
        if self._sign_in:
            session.tasks.start(self._sign_in.follow(self._tools_changed.set))  # it may bring more tools
        self._subscriptions.renew(session)
        try:
            while not await wait_for(session.transport.ended, min(self._idle_seconds / 4, 30)):
                if self._is_idle:
                    self.stop()
        finally:
            if self.session is session:
                self.session = None

    @property
    def _idle_seconds(self) -> float:
        if not self._stops_when_idle:
            return math.inf
        return self._timeouts.idle_seconds or self._default_idle_seconds or math.inf

    @property
    def _is_needed(self) -> bool:
        return self.is_busy or bool(self._subscriptions)

    @property
    def _is_idle(self) -> bool:
        return not self._is_needed and monotonic() - self.used_at > self._idle_seconds

    def _log_end(self, attempt: ConnectAttempt, error: Exception | None, had_started: bool) -> None:
        if sign_in := self._missed_sign_in:
            logger.info("%s waits for a sign-in", self.spec.server)
            self.failure = Failure(f"it needs a sign-in. {sign_in.advice}", is_signed_out=True)
            return
        failure = attempt.failure(error)
        if had_started:
            logger.warning("%s ended, and is tried again: %s", self.spec.server, failure)
            return
        if self.failure is None:
            logger.warning("%s is unavailable: %s", self.spec.server, failure)
        self.failure = failure

    def _wake_callers(self) -> None:
        """Wake the calls that wait for a start."""
        self._call_waits.clear()
        self._attempted.set()
        self._attempted = asyncio.Event()

    def _on_event(self, event: ServerEvent) -> None:
        if isinstance(event, ToolsListChanged):
            self._tools_changed.set()
        elif not isinstance(event, ResourceUpdated) or self._subscriptions:
            self._events.send(event)

    def _pass_on(self, event: ServerEvent) -> None:
        if isinstance(event, ResourceUpdated):
            self._subscriptions.tell(event)
        else:
            self._on_change(self, event)

    async def _follow_list(self, session: Session) -> None:
        pause = MIN_LIST_PAUSE_SECONDS
        while True:
            await wait_for(self._tools_changed, self._timeouts.refresh_seconds)
            self._tools_changed.clear()
            try:
                listing = await session.listing()
            except (CallError, MCPError) as error:
                reason = "it waits for a sign-in" if self._missed_sign_in else error
                logger.warning("%s keeps its last list of tools: %s", self.spec.server, reason)
            else:
                if self.listing is None or listing.digest != self.listing.digest:
                    self.listing = listing
                    self._on_change(self, ToolsListChanged())
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_LIST_PAUSE_SECONDS) if self._tools_changed.is_set() else MIN_LIST_PAUSE_SECONDS
