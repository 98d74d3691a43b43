"""What the words after `add KEY` name: a command, an address, an OpenAPI document or a `server.json`."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from gateway.config import Config
from gateway.config.parsing import read_bytes
from gateway.config.variables import escape
from gateway.errors import ConfigError, Unavailable
from gateway.hosts.add.new_server import NewServer, command_settings
from gateway.hosts.add.server_json import Input, ServerJson, Translator, parse_server_json
from gateway.sources.openapi.parsing import is_openapi
from gateway.util.http import plain_client
from gateway.util.values import Json

SERVER_JSON_PATH = re.compile(r".*/server\.json|.*/v[\d.]+/servers/.+/versions/[^/]+")
OPENAPI_PATH = re.compile(r".*(\.json|\.ya?ml|(openapi|swagger|api-docs)[^/]*)", re.IGNORECASE)
FETCH_SECONDS = 30
MAX_SERVER_JSON_BYTES = 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20


def is_server_json_address(words: list[str]) -> bool:
    return _is_address(words) and SERVER_JSON_PATH.fullmatch(urlsplit(words[0]).path) is not None


async def fetch_server_json(url: str) -> ServerJson:
    data = b""
    try:
        async with (
            plain_client() as http,
            http.stream("GET", url, follow_redirects=True, timeout=FETCH_SECONDS) as reply,
        ):
            if not reply.is_success:
                raise Unavailable(f"Cannot read the server.json: its address answered HTTP {reply.status_code}.")
            async for part in reply.aiter_bytes():
                data += part
                if len(data) > MAX_SERVER_JSON_BYTES:
                    raise ConfigError("That address holds more than 1 MB, so it is no server.json.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(f"Cannot read the server.json: {error or type(error).__name__}.") from None
    return parse_server_json(data or b" ", Path("server.json"))


def read_server_json(words: list[str]) -> ServerJson | None:
    """Read the file that the words name, if it is a `server.json`."""
    if _is_address(words) or not _is_document(words):
        return None
    path = Path(words[0])
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    return None if is_openapi(data) else parse_server_json(data or b" ", path)


def settings_from_server_json(
    server: NewServer,
    parsed: ServerJson,
    values: dict[str, str],
    given: dict[str, dict[str, str]],
    remote: bool,
) -> tuple[Json, list[str]]:
    """Return the settings, and the names of the optional inputs that are left out."""
    for package in parsed.packages:  # a container gets only the variables that are declared
        known = {one.name for one in package.environment_variables}
        package.environment_variables += [
            Input(name=name) for name in (*given["env"], *server.user_env) if name not in known
        ]
    transports = [one.headers for one in parsed.remotes] + [one.environment_variables for one in parsed.packages]
    declared = {one.name for inputs in transports for one in inputs}
    for pairs in given.values():  # as inputs, they are moved if the file calls them secret
        values |= {name: pairs.pop(name) for name in declared & pairs.keys()}
    translator = Translator(dict.fromkeys(declared & set(server.user_env), "") | values, server.resolve)
    settings = translator.settings_for(parsed, remote)
    return settings, translator.left_out


def settings_for(words: list[str], as_openapi: bool, config: Config) -> Json:
    """Return the settings for a command, an address or an OpenAPI document."""
    if _is_address(words):
        as_openapi = as_openapi or OPENAPI_PATH.fullmatch(urlsplit(words[0]).path) is not None
        return {"openapi" if as_openapi else "url": words[0]}
    if as_openapi or _is_document(words):
        path, folder = Path(words[0]).absolute(), config.path.parent
        return {"openapi": escape(str(path.relative_to(folder) if path.is_relative_to(folder) else path))}
    return command_settings(words, config.path.parent)


def _is_address(words: list[str]) -> bool:
    return (
        len(words) == 1 and re.match(r"https?://[^\[\]]+$|https?://\[[\da-f:]+\]", words[0], re.IGNORECASE) is not None
    )


def _is_document(words: list[str]) -> bool:
    return len(words) == 1 and re.fullmatch(r"\S+\.(jsonc?|ya?ml)", Path(words[0]).name, re.IGNORECASE) is not None
