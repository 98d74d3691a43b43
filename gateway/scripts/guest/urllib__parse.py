import re
from collections import namedtuple

DefragResult = namedtuple("DefragResult", "url fragment")
_URL = re.compile(r"(?s)(?:([a-zA-Z][a-zA-Z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?")


class SplitResult:
    _fields = ("scheme", "netloc", "path", "query", "fragment")

    def __init__(self, *parts):
        self._parts = parts
        for name, part in zip(self._fields, parts):
            setattr(self, name, part)
        user, at, address = self.netloc.rpartition("@")
        name, colon, password = user.partition(":")
        self.username = name if at else None
        self.password = password if colon else None
        host, port = re.match(r"(\[.*\]|[^:]*):?(\d*)", address).groups()
        self.hostname = host.strip("[]").lower() or None
        self.port = int(port) if port else None

    def __iter__(self):
        return iter(self._parts)

    def __getitem__(self, index):
        return self._parts[index]

    def __eq__(self, other):
        return isinstance(other, (tuple, SplitResult)) and self._parts == tuple(other)

    def __hash__(self):
        return hash(self._parts)

    def __repr__(self):
        return f"{type(self).__name__}({', '.join([f'{name}={part!r}' for name, part in self._asdict().items()])})"

    def _asdict(self):
        return dict(zip(self._fields, self._parts))

    def _replace(self, **changes):
        return type(self)(*(self._asdict() | changes).values())

    def geturl(self):
        return urlunsplit(self)


class ParseResult(SplitResult):
    _fields = ("scheme", "netloc", "path", "params", "query", "fragment")

    def geturl(self):
        return urlunparse(self)


def urlsplit(url, scheme=""):
    found, *rest = [part or "" for part in _URL.match(url.lstrip()).groups()]
    return SplitResult(found.lower() or scheme, *rest)


def urlparse(url, scheme=""):
    scheme, netloc, path, query, fragment = urlsplit(url, scheme)
    folder, slash, last = path.rpartition("/")
    last, _, params = last.partition(";")
    return ParseResult(scheme, netloc, folder + slash + last, params, query, fragment)


def urlunsplit(parts):
    scheme, netloc, url, query, fragment = parts
    if netloc or scheme == "file":
        url = f"//{netloc}/{url.removeprefix('/')}" if url else f"//{netloc}"
    return (scheme and f"{scheme}:") + url + (query and f"?{query}") + (fragment and f"#{fragment}")


def urlunparse(parts):
    scheme, netloc, path, params, query, fragment = [part or "" for part in parts]
    return urlunsplit((scheme, netloc, path + (params and f";{params}"), query, fragment))


def urljoin(base, url):
    if not base or not url:
        return base or url
    old = urlsplit(base)
    new = urlsplit(url, old.scheme)
    if new.scheme != old.scheme or new.netloc:
        return new.geturl()
    if not new.path:
        return old._replace(query=new.query or old.query, fragment=new.fragment).geturl()
    segments = new.path.split("/") if new.path[0] == "/" else old.path.split("/")[:-1] + new.path.split("/")
    kept = []
    for segment in segments:
        if segment == "..":
            kept = kept[:-1]
        elif segment != ".":
            kept.append(segment)
    if segments[-1] in (".", ".."):
        kept.append("")
    return new._replace(netloc=old.netloc, path="/".join(kept) or "/").geturl()


def urldefrag(url):
    url, _, fragment = url.partition("#")
    return DefragResult(url, fragment)


def quote(string, safe="/", encoding="utf-8"):
    data = string.encode(encoding) if isinstance(string, str) else string
    is_kept = lambda char: char.isalnum() or char in "_.-~" or char in safe
    return "".join([chr(byte) if byte < 128 and is_kept(chr(byte)) else f"%{byte:02X}" for byte in data])


def quote_plus(string, safe=""):
    return quote(string, safe + " ").replace(" ", "+")


def unquote(string, encoding="utf-8", errors="replace"):
    decode = lambda found: bytes.fromhex(found[0].replace("%", "")).decode(encoding, errors)
    return re.sub(r"(?:%[0-9a-fA-F]{2})+", decode, string)


def unquote_plus(string):
    return unquote(string.replace("+", " "))


def urlencode(query, doseq=False, safe="", quote_via=quote_plus):
    def encode(part):
        return quote_via(part if isinstance(part, bytes) else str(part), safe)

    pairs = []
    for key, value in query.items() if isinstance(query, dict) else query:
        values = value if doseq and isinstance(value, (list, tuple, set, range)) else [value]
        pairs += [f"{encode(key)}={encode(each)}" for each in values]
    return "&".join(pairs)


def parse_qsl(qs, keep_blank_values=False):
    pairs = [part.partition("=") for part in qs.split("&") if part]
    return [(unquote_plus(key), unquote_plus(value)) for key, _, value in pairs if value or keep_blank_values]


def parse_qs(qs, keep_blank_values=False):
    result = {}
    for key, value in parse_qsl(qs, keep_blank_values):
        result.setdefault(key, []).append(value)
    return result
