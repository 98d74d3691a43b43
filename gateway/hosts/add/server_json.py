"""Turns a registry's `server.json` into a server's settings.

The file is not trusted. It chooses a package and its arguments, but never the launcher, and can read no variable.
"""

import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from gateway.config import jsonc
from gateway.config.parsing import decode, strict_json
from gateway.config.variables import escape, referenced_in
from gateway.errors import ConfigError
from gateway.util.text import did_you_mean
from gateway.util.values import Json

Text = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


class Launcher(NamedTuple):
    """How the packages of one kind of registry are run."""

    commands: tuple[str, ...]
    """The default, and the others that `runtimeHint` may choose."""
    args: tuple[str, ...]
    registry_option: str
    """The option that names another registry than the usual one."""


LAUNCHERS = {
    "npm": Launcher(("npx",), ("-y",), "--registry"),
    "pypi": Launcher(("uvx",), (), "--default-index"),
    "oci": Launcher(("docker", "podman"), ("run", "-i", "--rm"), ""),
    "nuget": Launcher(("dnx",), ("--yes",), "--source"),
}
USUAL_REGISTRY = re.compile(r"https://(\w[\w-]*\.)?(npmjs|pypi|nuget|docker)\.(org|com|io)(/.*)?")


class _Part(BaseModel):
    """A part of the file. Files from before September 2025 use snake case."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {key: value for key, value in written.items() if value is not None}


class Input(_Part):
    """An argument, a variable of the environment, a header, or a `{variable}` in one of those."""

    type: str = ""
    name: str = ""
    value_hint: str = ""
    description: str = ""
    format: str = ""
    value: Text | None = None
    default: Text | None = None
    choices: list[Text] = []
    is_required: bool = False
    is_secret: bool = False
    variables: dict[str, "Input"] = {}


class Transport(_Part):
    type: str = Field("stdio", validation_alias=AliasChoices("type", "transport_type", "transportType"))
    url: str = ""
    headers: list[Input] = []
    variables: dict[str, Input] = {}


class Package(_Part):
    registry_type: str = Field(validation_alias=AliasChoices("registryType", "registry_type", "registry_name"))
    registry_base_url: str = ""
    identifier: str = Field(pattern=r"^[^\s-]\S*$", validation_alias=AliasChoices("identifier", "name"))
    version: str = ""
    runtime_hint: str = ""
    transport: Transport = Transport.model_construct()
    runtime_arguments: list[Input] = []
    package_arguments: list[Input] = []
    environment_variables: list[Input] = []

    @property
    def kind(self) -> str:
        return "oci" if self.registry_type == "docker" else self.registry_type

    @property
    def command(self) -> str:
        commands = LAUNCHERS[self.kind].commands
        return self.runtime_hint if self.runtime_hint in commands else commands[0]

    @property
    def own_registry(self) -> str:
        return "" if USUAL_REGISTRY.fullmatch(self.registry_base_url) else self.registry_base_url.rstrip("/")

    @property
    def pinned(self) -> str:
        """Its name with its version, as its launcher takes them."""
        name = self.identifier
        if self.kind != "oci":
            return f"{name}@{self.version}" if self.version else name
        registry = self.own_registry.rpartition("://")[2]
        if registry and not name.startswith(f"{registry}/"):
            name = f"{registry}/{name}"
        has_tag = ":" in name.rpartition("/")[2]
        return name if has_tag or not self.version else f"{name}:{self.version}"


class ServerJson(_Part):
    description: str = ""
    status: str = "active"
    packages: list[Package] = []
    remotes: list[Transport] = []


def parse_server_json(data: bytes, source: Path) -> ServerJson:
    """Parse the file, or the registry's answer that holds it under `server`."""
    written = jsonc.DECODER.decode(strict_json(decode(data, source), source))
    match written:
        case {"server": dict(server), "_meta": {"io.modelcontextprotocol.registry/official": {"status": status}}}:
            written = server | {"status": status}
        case {"server": dict(server)}:
            written = server
        case {"mcpServers": _} | {"servers": _}:
            raise ConfigError(f"{source} lists servers. Give one server.json, or import a host's with `toolsift init`.")
    try:
        parsed = ServerJson.model_validate(written)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its top"
        raise ConfigError(f"{source} is no valid server.json, at {place}: {fault['msg']}.") from None
    if parsed.status == "deleted":
        raise ConfigError(f"{source}: the registry has deleted this server. It does so with malware and spam.")
    if not (parsed.packages or parsed.remotes):
        raise ConfigError(f"{source} has neither `packages` nor `remotes`, so it does not say how to run a server.")
    return parsed


class Translator:
    """Writes the settings for one way to run the server.

    `given` holds the user's values by name. `resolve` gets an input with its name, and the value that it is to have or
    None if a required one has none. It returns the text for the config.
    """

    def __init__(self, given: Mapping[str, str], resolve: Callable[[str, Input, str | None], str]) -> None:
        self.left_out: list[str] = []
        """The names of the optional inputs that have no value."""
        self._given = given
        self._resolve = resolve
        self._names: list[str] = []

    def settings_for(self, server: ServerJson, prefers_remote: bool) -> Json:
        packages = [one for one in server.packages if one.kind in LAUNCHERS and one.transport.type == "stdio"]
        installed = [one for one in packages if shutil.which(one.command)]
        remotes = sorted((one for one in server.remotes if one.url), key=lambda one: one.type == "sse")
        if remotes and (prefers_remote or not installed):
            settings = self._remote(remotes[0])
        elif packages and not prefers_remote:
            settings = self._package((installed or packages)[0])
        elif prefers_remote:
            raise ConfigError("This server.json has no `remotes`. Leave out --remote.")
        else:
            offered = ", ".join(f"{one.kind!r} over {one.transport.type!r}" for one in server.packages) or "none"
            raise ConfigError(
                f"toolsift runs packages of {', '.join(LAUNCHERS)} over stdio, and this server.json has {offered}. "
                "Install or start the server yourself, and add its command or address."
            )
        for name in self._given.keys() - self._names:
            raise ConfigError(f"This server.json has no input `{name}`. {did_you_mean(name, self._names)}")
        return settings | {"description": server.description}

    def _remote(self, remote: Transport) -> Json:
        variables = {name: one.model_copy(update={"is_required": True}) for name, one in remote.variables.items()}
        url = self._text("url", Input.model_construct(value=remote.url, variables=variables))
        return {"url": url, "type": "sse" if remote.type == "sse" else None, "headers": self._pairs(remote.headers)}

    def _package(self, package: Package) -> Json:
        launcher = LAUNCHERS[package.kind]
        env = self._pairs(package.environment_variables)
        args = list(launcher.args)
        if package.runtime_hint in ("", package.command):  # otherwise they are for another program
            args += [word for word in self._words(package.runtime_arguments, True) if word not in launcher.args]
        if package.kind == "oci":
            args += [word for name in env if name not in args for word in ("-e", escape(name))]
        elif package.own_registry:
            args += [launcher.registry_option, escape(package.own_registry)]
        args.append(escape(package.pinned))
        if own := self._words(package.package_arguments, False):
            args += ["--", *own] if package.kind == "nuget" else own
        return {"command": package.command, "args": args, "env": env}

    def _pairs(self, inputs: list[Input]) -> dict[str, str]:
        texts = {one.name: self._text(one.name, one) for one in inputs if one.name}
        return {name: text for name, text in texts.items() if text is not None}

    def _words(self, inputs: list[Input], is_for_launcher: bool) -> list[str]:
        words = []
        for number, one in enumerate(inputs, 1):
            flag = [escape(one.name)] if one.name and one.type != "positional" else []
            takes_value = one.value is not None or one.default or one.value_hint or one.choices or one.is_secret
            if flag and is_for_launcher and not takes_value:
                words += flag
                continue
            text = self._text(one.name.lstrip("-") or one.value_hint or f"argument{number}", one)
            if flag and (text == "" or (one.format == "boolean" and text == "true")):
                words += flag
            elif text is not None and not (flag and one.format == "boolean" and text == "false"):
                words += [*flag, text]
        return words

    def _text(self, name: str, wanted: Input) -> str | None:
        """Return an input's text for the config, or None if it is left out."""
        self._names.append(name)
        if name not in self._given and wanted.value is not None:
            return self._filled_in(wanted)
        value = self._given.get(name, escape(wanted.default) if wanted.default else None)
        if value is None and not wanted.is_required:
            self.left_out.append(name)
            return None
        if value and wanted.choices and value not in wanted.choices:
            raise ConfigError(f"`{name}` must be one of: {', '.join(wanted.choices)}.")
        return self._resolve(name, wanted, value)

    def _filled_in(self, template: Input) -> str | None:
        """Fill in the `{variables}` of a value. If one is left out, so is the whole."""
        value = template.value or ""
        texts = {}
        for name, variable in template.variables.items():
            if f"{{{name}}}" in value:
                flags = {key: getattr(variable, key) or getattr(template, key) for key in ("is_required", "is_secret")}
                if (text := self._text(name, variable.model_copy(update=flags))) is None:
                    return None
                texts[f"{{{name}}}"] = text
        parts = re.split(f"({'|'.join(map(re.escape, texts))})", value) if texts else [value]
        filled = "".join(texts.get(part, escape(part)) for part in parts)
        if referenced_in(filled) - referenced_in(" ".join(texts.values())):
            raise ConfigError("This server.json puts together a reference to a variable, which it may not read.")
        return filled
