"""Reading a function: its signature gives a tool's schemas, and its docstring the descriptions."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, get_origin, get_type_hints

import docstring_parser
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from gateway.errors import ConfigError
from gateway.util.values import Json, compact

Function = Callable[..., Any]

_UNDESCRIBABLE = (AttributeError, NameError, SyntaxError, TypeError, ValueError, PydanticUserError)
_PARAMETER_SECTION = re.compile(
    r"""
    ^(?:Args|Arguments|Parameters|Params):\n(?:[ \t].*\n?|\n)+  # Google
    |^Parameters\n---+\n(?:(?!.+\n---).*\n?)+                    # NumPy
    |^:(?:param|type)\ .*\n?(?:[ \t].*\n?)*                      # Sphinx
    """,
    re.MULTILINE | re.VERBOSE,
)
"""Only these are parsed, since `docstring_parser` drops the sections and paragraphs that it does not know."""


class _PlainSchema(GenerateJsonSchema):
    """Leaves out the titles that only repeat a name, and the defaults that are no JSON."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """A function's definition as a tool, and the way from a call's JSON to its arguments."""

    def __init__(self, name: str, function: Function) -> None:
        target, bound = _unwrap(function)
        has_own_text = "__doc__" in getattr(function, "__dict__", ())  # a wrapper's, where `partial` has its class's
        description, about = _read_docstring(inspect.getdoc(function if has_own_text else target) or "")
        try:
            signature = inspect.signature(function)
            self._parameters = _open_parameters(signature, bound)
            fields = {
                f"parameter_{number}": _field(parameter, _resolve(parameter.annotation, target))
                for number, parameter in enumerate(self._parameters)
            }
            self._model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            schema = self._model.model_json_schema(schema_generator=_PlainSchema)
        except _UNDESCRIBABLE as error:
            cause = str(error).partition(". ")[0].strip()
            raise ConfigError(
                f"The parameters of {name} cannot be described in JSON: {cause}. "
                "If one is not for the model, bind it with functools.partial."
            ) from None
        del schema["title"]
        for key in about.keys() & schema["properties"].keys():
            schema["properties"][key].setdefault("description", about[key])
        self.definition = {"name": name, "description": description, "inputSchema": schema}
        if returned := _output_schema(signature.return_annotation, target):
            self.definition["outputSchema"] = returned

    def bind(self, arguments: Json) -> tuple[list[Any], dict[str, Any]]:
        """Convert a call's arguments to the annotated types. Raises pydantic's `ValidationError`."""
        optional = {parameter.name for parameter in self._parameters if parameter.default is None}
        # `x: int = None` shows null as its default, so a model may send that.
        arguments = {name: value for name, value in arguments.items() if value is not None or name not in optional}
        values = self._model.model_validate_json(compact(arguments))
        args, keywords = [], {}
        for parameter, (_, value) in zip(self._parameters, values, strict=True):
            # A default that is left out is the very object, of which pydantic has made a copy.
            is_needed = parameter.name in arguments or _has_field_default(parameter)
            if parameter.kind is Parameter.POSITIONAL_ONLY:
                args.append(value if is_needed else parameter.default)
            elif is_needed:
                keywords[parameter.name] = value
        return args, keywords


def name_of(function: Function) -> str:
    """Return a function's name, or the class's for an object that can be called."""
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def is_async(function: Function) -> bool:
    while isinstance(function, partial):
        function = function.func
    return any(inspect.iscoroutinefunction(one) for one in (function, type(function).__call__))


def _unwrap(function: Function) -> tuple[Any, set[str]]:
    """Return what has the annotations and the docstring, and the keywords that `partial` has bound."""
    bound: set[str] = set()
    target: Any = inspect.unwrap(function, stop=lambda one: isinstance(one, partial))
    while isinstance(target, partial):
        bound |= target.keywords.keys()
        target = inspect.unwrap(target.func, stop=lambda one: isinstance(one, partial))
    has_own_text = inspect.isroutine(target) or inspect.isclass(target) or not target.__call__.__doc__
    return target if has_own_text else target.__call__, bound


def _open_parameters(signature: inspect.Signature, bound: set[str]) -> list[Parameter]:
    """Return the parameters that a model fills. It never sees a bound one, which may be a connection or a user."""
    variable = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    named = [parameter for parameter in signature.parameters.values() if parameter.kind not in variable]
    if signature.parameters and not named:
        raise TypeError(f"give it named parameters in place of {signature}")
    if named and named[0].name == "self" and "self" not in bound:
        raise TypeError("it takes `self`, so give the method of an object and not that of its class")
    return [parameter for parameter in named if parameter.name not in bound]


def _resolve(annotation: Any, target: Any) -> Any:
    """Evaluate one annotation. Another's type may be imported only for type checkers, which then does no harm."""
    if annotation is Parameter.empty:
        return Any
    names = getattr(target, "__globals__", None) or getattr(inspect.getmodule(target), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, names, include_extras=True)["value"]


def _has_field_default(parameter: Parameter) -> bool:
    """Whether a parameter's default, if it has one, is for pydantic to make."""
    return parameter.default is Parameter.empty or isinstance(parameter.default, FieldInfo)


def _field(parameter: Parameter, kind: Any) -> Any:
    """Describe a parameter as a pydantic field. The name is an alias, since it may be one that models reserve."""
    field = Field(alias=parameter.name)
    if get_origin(kind) is Annotated and (texts := [one for one in kind.__metadata__ if isinstance(one, str)]):
        kind = Annotated[kind, Field(description=texts[0])]
    if parameter.default is Parameter.empty:
        return Annotated[kind, field]
    if isinstance(parameter.default, FieldInfo):
        return Annotated[kind, parameter.default, field]
    return Annotated[kind, field], parameter.default


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """Split a docstring into the text about each parameter, and all the rest."""
    sections = "\n".join(_PARAMETER_SECTION.findall(text))
    try:
        parameters = docstring_parser.parse(f"Title\n\n{sections}").params if sections else []
    except docstring_parser.ParseError:
        return text, {}
    about = {one.arg_name: one.description for one in parameters if one.description}
    if not about:
        return text, {}
    return _PARAMETER_SECTION.sub("", text).strip(), about


def _output_schema(annotation: Any, target: Any) -> Json | None:
    """Return the schema of a declared result that has named fields, such as a model or a dataclass."""
    if annotation in (Parameter.empty, None, str, "None", "str"):
        return None
    try:
        adapter = TypeAdapter(_resolve(annotation, target))
        schema = adapter.json_schema(mode="serialization", schema_generator=_PlainSchema)
    except _UNDESCRIBABLE:
        return None
    return schema if schema.get("properties") else None
