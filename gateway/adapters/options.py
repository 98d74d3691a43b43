"""What an agent's author chooses about a conversation's tools, and the ways in which asking can fail."""

from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from gateway.errors import ToolsiftError
from gateway.util.values import Json

T = TypeVar("T", bound=Struct)

Api = Literal["anthropic", "openai", "chat", "framework"]
HostedSearch = Literal["regex", "bm25", "both"]
ClaudeSearch = Literal["toolsift", "regex", "bm25", "both"]
OpenAISearch = Literal["hosted", "client"]

INLINE_BETA = "inline-tools-2026-09-15"


class BadRequest(ToolsiftError):
    """What was asked cannot be understood or cannot be had."""


class UnknownSnapshot(ToolsiftError):
    """There is no such snapshot, or it is another caller's."""


class ClaudeOptions(Struct, frozen=True, tag="anthropic", tag_field="kind"):
    api: ClassVar[Api] = "anthropic"
    search: ClaudeSearch = "toolsift"
    cache: bool = True
    """Whether the last loaded tool is a cache breakpoint."""
    read_result: bool = False
    """Whether long results are cut, with a `read_result` tool for the rest."""
    run_script: bool = False
    """Whether the model has `run_script`."""
    inline: bool = False
    """Whether a search brings its hits' definitions along, so that `tools` has no deferred ones."""

    def __post_init__(self) -> None:
        if self.inline and not self.gateway_searches:
            raise BadRequest("Anthropic's search needs every tool in the request. With `inline`, leave out `search`.")

    @property
    def gateway_searches(self) -> bool:
        return self.search == "toolsift"


class OpenAIOptions(Struct, frozen=True, tag="openai", tag_field="kind"):
    api: ClassVar[Api] = "openai"
    search: OpenAISearch = "hosted"
    read_result: bool = False
    run_script: bool = False

    @property
    def gateway_searches(self) -> bool:
        return self.search == "client"


class ChatOptions(Struct, frozen=True, tag="chat", tag_field="kind"):
    api: ClassVar[Api] = "chat"
    gateway_searches: ClassVar[bool] = True
    images: bool = False
    """Whether the images of results follow in a user message. A model that reads only text would refuse them."""


class FrameworkOptions(Struct, frozen=True, tag="framework", tag_field="kind"):
    api: ClassVar[Api] = "framework"
    gateway_searches: ClassVar[bool] = True
    read_result: bool = False
    run_script: bool = False


class ToolsetOptions(Struct, frozen=True):
    url: str | None = None
    """The gateway's public address. The default is the config's `public_url`."""
    search: HostedSearch = "bm25"
    per_server: bool = False
    pin: bool = False
    """Whether the entries carry the lists of tools, which then cannot change under a conversation."""
    partial: bool = False

    @property
    def beta(self) -> str:
        """The oldest `anthropic-beta` that takes the entries."""
        return "mcp-client-2026-09-15" if self.pin else "mcp-client-2025-11-20"


Options = ClaudeOptions | OpenAIOptions | ChatOptions | FrameworkOptions
OPTIONS: dict[Api, type[Options]] = {kind.api: kind for kind in get_args(Options)}


def is_inline(options: Options) -> bool:
    return isinstance(options, ClaudeOptions) and options.inline


def read_options(kind: type[T], given: Json) -> T:
    """Check options that come from a query string, or from Python that no type checker has seen."""
    values = {}
    for name, value in given.items():
        if name not in kind.__struct_fields__:
            raise BadRequest(f"There is no option `{name[:50]}`. There are: {', '.join(kind.__struct_fields__)}.")
        values[name] = read_value(name, value, kind.__annotations__[name])
    return kind(**values)


def read_value(name: str, value: object, expected: Any) -> Any:
    try:
        return msgspec.convert(value, expected, strict=False)
    except msgspec.ValidationError:
        raise BadRequest(f"`{name}` must be {_in_words(expected)}.") from None


def _in_words(expected: Any) -> str:
    if get_origin(expected) is Literal:
        return " or ".join(get_args(expected))
    return "true or false" if expected is bool else "text"
