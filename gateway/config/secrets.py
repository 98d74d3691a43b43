"""Keeping the config's secrets out of what the gateway says."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import BaseModel, SecretStr

from gateway.config.servers import ServerConfig
from gateway.config.teams import Grant, Token

SHORTEST = 6
"""Hiding shorter texts, such as `true` or `8080`, would garble messages and protect nothing."""
SECRET_NAME = re.compile(
    r"key|token|secret|pass(?!age|thr)|pwd|auth|credential|cookie|signature|dsn|\bpat\b|_pat$", re.I
)
URL_SECRET = re.compile(r"://(?:[^/@:\s]*:)?([^/\s]+)@|[?&][^=&\s]+=([^&\s]+)|/([\w-]{24,})(?=[/?]|$)")


class Secrets:
    """Replaces each known secret in a text by a placeholder that says which one it was."""

    def __init__(self, placeholders: Mapping[str, str] | None = None) -> None:
        self._placeholders: dict[str, str] = {}
        self.add(placeholders or {})

    def add(self, placeholders: Mapping[str, str]) -> None:
        for secret, placeholder in placeholders.items():
            forms = (secret, quote(secret, safe=""), unquote(secret), b64encode(secret.encode()).decode())
            for form in (*forms, *secret.splitlines()) if len(secret) >= SHORTEST else ():
                if len(form.strip()) >= SHORTEST:
                    self._placeholders[form.strip()] = placeholder
        self._placeholders = dict(sorted(self._placeholders.items(), key=lambda item: -len(item[0])))

    def update(self, other: "Secrets") -> None:
        self._placeholders |= other._placeholders
        self.add({})

    def hide(self, text: str) -> str:
        for secret, placeholder in self._placeholders.items():
            text = text.replace(secret, placeholder)
        return text


def secrets_of(settings: BaseModel, variables: Mapping[str, str]) -> Secrets:
    """Whatever came from a variable or goes to a server as `env` or `headers` counts, unless it is a path."""
    return Secrets(dict(_found_in(settings)) | dict(_named(variables)))


def _found_in(value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value(), "<secret>"
    if isinstance(value, Token) and value.secret:
        yield value.secret, "<token>"
    if isinstance(value, ServerConfig | Grant):
        yield from _named(value.env | value.headers)
    if isinstance(value, ServerConfig):
        yield from ((secret, "<secret>") for secret in in_command_line([value.url or "", *value.args]))
    if isinstance(value, BaseModel | dict | tuple):
        for part in value if isinstance(value, tuple) else dict(value).values():
            yield from _found_in(part)


def _named(values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if SECRET_NAME.search(name) or not Path(value).is_absolute():
            without_scheme = re.sub(r"^(bearer|basic|token) +", "", value, flags=re.I)
            yield from ((secret, f"${{{name}}}") for secret in (without_scheme, *in_urls(value)))


def in_command_line(words: list[str]) -> Iterator[str]:
    for before, word in pairwise(["", *words]):
        yield from in_urls(word)
        if before.startswith("-") and "=" not in before and SECRET_NAME.search(before):
            yield word
        elif (setting := re.fullmatch(r"([\w-]+)[=:] *(?:\w+ )?(.+)", word)) and SECRET_NAME.search(setting[1]):
            yield setting[2]


def in_urls(text: str) -> Iterator[str]:
    if "://" in text:
        yield from ("".join(groups) for groups in URL_SECRET.findall(text))
