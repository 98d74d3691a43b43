"""Sends HTTP requests to one server, with its headers, cookies, TLS settings and sign-in.

The client library is wreq, which does its work in Rust, on one thread beside the event loop. It never sends a request
twice, and closes the connection of one that is cancelled, which is how a modern server learns of that.
"""

import asyncio
import re
import urllib.request
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache, partial
from urllib.parse import urljoin, urlsplit

import httpx2
import wreq
from mcp.shared.exceptions import ConnectionClosedError

from gateway.config import ServerSpec
from gateway.errors import Interrupted, Unavailable
from gateway.jsonrpc.codec import MAX_MESSAGE_BYTES, TOO_LARGE
from gateway.jsonrpc.dispatcher import connection_closed
from gateway.sources import tls
from gateway.sources.http.bearer import Bearer
from gateway.sources.http.events import EventParser
from gateway.sources.http.refusals import Refusal, Unreachable
from gateway.util.http import proxy_for
from gateway.util.pacing import next_slice
from gateway.version import IMPLEMENTATION

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 4
"""How long an idle connection is kept. Common servers hang up at 5 s, and a request that races that is lost."""
MAX_REDIRECTS = 20
SLICE = 2**14
"""How much of an event stream is parsed before other work gets a turn."""
REFUSAL_BYTES = 2**20
REFUSAL_SECONDS = 5
"""How long the body of an error may take. Its status counts without it."""
SESSION_ID = "mcp-session-id"
EVENT_STREAM = "text/event-stream"
CONNECT_ERRORS = (wreq.ConnectionError, wreq.ProxyConnectionError, wreq.TlsError, wreq.BuilderError)
NETWORK_ERRORS = (
    *CONNECT_ERRORS,
    wreq.ConnectionResetError,
    wreq.TimeoutError,
    wreq.RequestError,
    wreq.BodyError,
    wreq.DecodingError,
)
Response = wreq.Response


class HttpClient:
    """Sends the requests of one connection. `hide` takes the secrets out of a server's words."""

    def __init__(
        self, spec: ServerSpec, url: str, client: wreq.Client, sign_in: httpx2.Auth | None, hide: Callable[[str], str]
    ) -> None:
        self.url = url
        self._spec = spec
        self._client = client
        self._bearer = Bearer(sign_in, spec.url or "") if sign_in else None
        self._hide = hide

    async def send(self, method: str, url: str, headers: dict[str, str], body: bytes = b"") -> Response | Refusal:
        """Send a request. The caller has to release a `Response`, by reading it or with `discard`."""
        if self._bearer:
            return await self._bearer.send(partial(self._send_as, method, url, headers, body), SESSION_ID in headers)
        return await self._send_as(method, url, headers, body, None)

    def close(self) -> None:
        self._client.close()

    async def _send_as(
        self, method: str, url: str, headers: dict[str, str], body: bytes, authorization: str | None
    ) -> Response | Refusal:
        """Send a request, and follow the redirects that keep its method and its origin."""
        if authorization:
            headers = {**headers, "authorization": authorization}
        redirects = 0
        while True:
            try:
                response = await self._client.request(getattr(wreq.Method, method), url, headers=headers, body=body)
            except NETWORK_ERRORS as error:
                raise await self._explain(error, url) from _os_error_in(error)
            status = response.status.as_int()
            if status < 300:
                return response
            refusal = await self._read_refusal(response)
            keeps_method = status in (307, 308) or (method == "GET" and status in (301, 302, 303))
            target = resolve_within_origin(url, header_of(response, "location")) if keeps_method else None
            if target is None or redirects == MAX_REDIRECTS:
                return refusal
            url = target
            redirects += 1

    async def _read_refusal(self, response: Response) -> Refusal:
        body = b""
        with suppress(TimeoutError, Interrupted, ConnectionClosedError):
            async with asyncio.timeout(REFUSAL_SECONDS), response:
                body = bytes(await read_body(response, REFUSAL_BYTES))
        return Refusal.parse(response.status.as_int(), headers_of(response), body, self._hide)

    async def _explain(self, error: Exception, url: str) -> Exception:
        """Translate a failure to get a response. wreq gives the details only as the dump of a Rust error."""
        dump = str(error)
        tls_reason = re.search(r'reason: "([A-Z0-9_]+)"', dump)
        is_connecting = isinstance(error, CONNECT_ERRORS) or re.search(r"kind: (Proxy)?Connect\b", dump)
        # With TLS 1.3, a server's verdict on our certificate arrives after the request has left, unread.
        if tls_reason and (is_connecting or tls.is_about_our_certificate(tls_reason[1])):
            return Unreachable(await tls.explain(tls_reason[1], url, self._spec.tls))
        if not is_connecting:
            return connection_closed()
        route = " through the proxy" if isinstance(error, wreq.ProxyConnectionError) else ""
        return Unreachable(f"cannot reach it{route}: {_in_words(error)}")


async def open_client(
    spec: ServerSpec, sign_in: httpx2.Auth | None, hide: Callable[[str], str], *, keeps_cookies: bool = True
) -> HttpClient:
    """Make the client of one connection. The files of `tls` are read each time, since they may have been renewed."""
    url = normalized_url(spec.url or "", "url")
    return HttpClient(spec, url, await asyncio.to_thread(_wreq_client, spec, keeps_cookies), sign_in, hide)


def normalized_url(url: str, key: str) -> str:
    """Return an address in ASCII, if it is valid. wreq would take a port that is out of range for the default one."""
    with suppress(ValueError, httpx2.InvalidURL):
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return str(httpx2.URL(url))
    raise Unavailable(f"its `{key}` is not a valid address. Check the host and the port")


def _wreq_client(spec: ServerSpec, keeps_cookies: bool) -> wreq.Client:
    identity = tls.client_identity(spec.tls)
    try:
        proxy = proxy_for(spec.url or "")
        exclusion = urllib.request.getproxies().get("no", "")  # wreq also understands ranges of addresses
        return wreq.Client(
            no_proxy=proxy is None,
            proxies=[wreq.Proxy.all(proxy, exclusion=exclusion)] if proxy else [],
            runtime=_runtime(),
            headers={"user-agent": f"{IMPLEMENTATION['name']}/{IMPLEMENTATION['version']}", **dict(spec.headers)},
            cookie_store=keeps_cookies,
            redirect=wreq.Policy.none(),
            http1_only=True,  # HTTP/2 servers cap the streams of a connection, which long calls would use up
            dns_options=wreq.DnsOptions(system_dns=True),
            connect_timeout=timedelta(seconds=CONNECT_SECONDS),
            pool_idle_timeout=timedelta(seconds=KEEP_ALIVE_SECONDS),
            tls_verify=_cert_store(tls.trusted_certificates(spec.tls)),
            tls_min_version=wreq.TlsVersion.TLS_1_2,
            tls_identity=identity and wreq.Identity.from_pkcs8_pem(*identity),  # type: ignore[arg-type]
        )
    except (wreq.TlsError, wreq.BuilderError, ValueError) as error:
        raise Unavailable(f"its `headers`, `tls` or proxy cannot be used: {_in_words(error)}") from None


@cache
def _runtime() -> wreq.Runtime:
    return wreq.Runtime(workers=1, work_steal=False)


@lru_cache(maxsize=16)
def _cert_store(certificates: tuple[bytes, ...]) -> wreq.CertStore:
    return wreq.CertStore.from_der_certs(certificates)


def header_of(response: Response, name: str) -> str:
    return str(response.headers.get(name) or b"", "latin-1")


def headers_of(response: Response) -> dict[str, str]:
    """Return all headers, by their names in lower case. The values of a repeated one are joined by commas."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.headers:
        name, value = str(raw_name, "latin-1"), str(raw_value, "latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def has_events(response: Response) -> bool:
    return header_of(response, "content-type").lower().startswith(EVENT_STREAM)


async def discard(response: Response | Refusal) -> None:
    """Release a response without reading it."""
    if not isinstance(response, Refusal):
        async with response:
            pass


async def read_events(
    response: Response, events: EventParser, on_event: Callable[[bytes, bytearray], Awaitable[None]]
) -> None:
    """Read an event stream to its end, and pass on each event's type and data."""
    try:
        with response.stream() as stream:
            async for chunk in stream:
                if not isinstance(chunk, memoryview):
                    continue  # a trailer
                for start in range(0, len(chunk), SLICE):
                    if start:
                        await next_slice()
                    for kind, data in events.feed(bytearray(chunk[start : start + SLICE])):
                        await on_event(kind, data)
    except NETWORK_ERRORS:
        raise connection_closed() from None


async def read_body(response: Response, limit: int = MAX_MESSAGE_BYTES) -> bytearray:
    """Return a whole body, decompressed. Raises `Interrupted` as soon as it is past the limit."""
    body = bytearray()
    try:
        length = response.content_length  # unknown if it is compressed
        if length is not None and length <= REFUSAL_BYTES:
            return bytearray(await response.bytes())
        with response.stream() as stream:
            async for chunk in stream:
                if isinstance(chunk, memoryview):
                    body += chunk
                if len(body) > limit:
                    raise Interrupted(f"its reply {TOO_LARGE}")
    except NETWORK_ERRORS:
        raise connection_closed() from None
    return body


def resolve_within_origin(url: str, reference: str) -> str | None:
    """Resolve an address that a server gave. None if the server's headers and token must not go there."""
    if not reference:
        return None
    try:
        ours, theirs = urlsplit(url), urlsplit(urljoin(url, reference))
        origins = [(each.scheme, each.port or (443 if each.scheme == "https" else 80)) for each in (ours, theirs)]
    except ValueError:
        return None
    is_upgrade = origins == [("http", 80), ("https", 443)]
    if theirs.hostname != ours.hostname or not (origins[0] == origins[1] or is_upgrade):
        return None
    # Our own spelling of the host is kept, so that no parser can read another host out of theirs.
    netloc = ours.netloc.removesuffix(":80") if is_upgrade else ours.netloc
    return theirs._replace(netloc=netloc).geturl()


def _os_error_in(error: Exception) -> OSError | None:
    found = re.search(r'Os \{ code: (\d+), kind: \w+, message: "([^"]*)"', str(error))
    return OSError(int(found[1]), found[2]) if found else None


def _in_words(error: Exception) -> str:
    """Describe an error by its innermost cause. The dump itself is not shown, since it has the address."""
    if isinstance(error, wreq.TimeoutError) or "TimedOut" in str(error):
        return f"no connection within {CONNECT_SECONDS} s"
    if isinstance(_os_error_in(error), ConnectionRefusedError):
        return "the connection was refused"
    cause = str(error).rpartition("source: ")[2]
    if cause.startswith(("Some(Tunnel", "Some(ProxyAuth")):
        return "it refused to open a tunnel. Check `HTTPS_PROXY`, its password, and `NO_PROXY`"
    quoted = re.findall(r'(?:message|error|reason): "([^"]*)"', cause)
    return quoted[-1] if quoted else " ".join(re.findall(r"[A-Za-z]{2,}", cause.partition("connect_info")[0])[1:8])
