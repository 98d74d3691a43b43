"""What translated code calls as `_support.NAME`. This file is not translated, so it keeps to the sandbox's subset."""

from functools import partial
from itertools import chain, count

END = []  # known by its identity
_isinstance, _enumerate, _zip, _reversed = isinstance, enumerate, zip, reversed
_COLLECTIONS = (list, tuple, str, dict, set, range)
_FUNCTIONS = ("function", "builtin_function_or_method", "method", "type", "partial", "_lru_cache_wrapper")

# Generators


class Generator:
    def __init__(self, step):
        self._step = step
        self._sent = None
        self._thrown = None
        self._is_done = False

    def __iter__(self):
        return self

    def __next__(self):
        value = self.advance()
        if value is END:
            raise StopIteration
        return value

    def advance(self):
        if self._is_done:
            return END
        self._is_done = True  # and stays so, if the step raises
        value = self._step(self)
        self._is_done = value is END
        return value

    def send(self, value):
        self._sent = value
        return self.__next__()

    def throw(self, error):
        self._thrown = error
        return self.__next__()

    def resume(self, error):
        """Advance, and raise the error at the `yield` if there is one."""
        self._thrown = None if error is None else wrap_exception(error)
        return self.advance()

    def close(self):
        self._is_done = True

    def receive(self):
        """Return the value of the `yield` that is being resumed, or raise what was thrown."""
        sent, thrown = self._sent, self._thrown
        self._sent = self._thrown = None
        if thrown is not None:
            raise thrown
        return sent


class AsyncGenerator(Generator):
    def __iter__(self):
        raise TypeError("'async_generator' object is not iterable. Use 'async for'.")

    async def advance(self):
        if self._is_done:
            return END
        self._is_done = True
        value = await self._step(self)
        self._is_done = value is END
        return value

    async def aclose(self):
        self.close()


def advance(items):
    """Return the next item, or `END`. Calls through built-in functions such as `next` can nest only a few levels."""
    return items.advance() if _isinstance(items, Generator) else next(items, END)


def aiter(items):
    if not _isinstance(items, AsyncGenerator):
        raise TypeError(f"'async for' needs an async generator, not {type(items).__name__}. Use 'for'.")
    return items


async def anext(items, *default):
    value = await items.advance()
    if value is not END:
        return value
    if default:
        return default[0]
    raise RuntimeError("The async generator is exhausted. Pass anext() a default.")


async def collect(items):
    result = []
    while (value := await anext(aiter(items), END)) is not END:
        result.append(value)
    return result


def any_of(function, items):
    for item in items:  # noqa: SIM110 - see `advance`
        if any(function(item)):
            return True
    return False


def all_of(function, items):
    for item in items:  # noqa: SIM110
        if not all(function(item)):
            return False
    return True


def flat_map(function, items):
    return chain.from_iterable(map(function, items))


# Built-in functions


def enumerate(iterable, start=0):
    if _isinstance(iterable, _COLLECTIONS):
        return iter(_enumerate(iterable, start))
    return map(lambda *pair: pair, count(start), iterable)


def zip(*iterables, strict=False):
    if strict or all([_isinstance(each, _COLLECTIONS) for each in iterables]):
        return iter(_zip(*iterables, strict=strict))
    return map(lambda *items: items, *iterables)


def reversed(sequence):
    if hasattr(type(sequence), "__reversed__"):
        return sequence.__reversed__()
    return iter(_reversed(sequence))


def callable(value):
    return _isinstance(value, type) or type(value).__name__ in _FUNCTIONS or hasattr(type(value), "__call__")  # noqa: B004


def vars(value):
    fields = getattr(type(value), "__dataclass_fields__", None)
    if fields is None:
        raise TypeError("vars() and __dict__ work only on dataclasses here. Build the dict from the attributes.")
    return {name: getattr(value, name) for name in fields}


def ascii(value):
    return f"{value!a}"


def exit(code=None):
    raise SystemExit(str(code))


quit = exit
wrapped_functions = {}
"""The function behind each wrapper that has `functools.wraps`."""
redirections = []
"""The file of each `redirect_stdout` that is open."""


def print_to(*values, sep=None, end=None, file=None, flush=False):
    if file is None and redirections:
        file = redirections[-1]
    if file is None:
        print(*values, sep=sep, end=end)
    else:
        file.write((" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end))


def delete(owner, key):
    if type(owner).__name__ == "Counter":
        owner.pop(key, None)
    elif _isinstance(owner, dict):
        owner.pop(key)
    elif _isinstance(owner, list) and _isinstance(key, slice):
        gone = range(*key.indices(len(owner)))
        owner[:] = [item for index, item in _enumerate(owner) if index not in gone]
    elif _isinstance(owner, list):
        owner.pop(key)
    elif hasattr(owner, "__delitem__"):
        owner.__delitem__(key)
    else:
        raise TypeError(f"'{type(owner).__name__}' object doesn't support item deletion")


def to_json_value(value):
    """Convert what JSON lacks, in a call's arguments or the script's value."""
    kind = type(value).__name__
    if kind == "coroutine":
        raise RuntimeError("This value is a coroutine, which was never awaited.")
    if kind in ("date", "datetime", "time"):
        return value.isoformat()
    if kind in ("Decimal", "PosixPath", "UUID", "timedelta") or _isinstance(value, (BaseException, OwnException)):
        return str(value)
    if kind in ("IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network"):
        return str(value)
    if hasattr(value, "_value_"):
        return value.value
    if hasattr(type(value), "__dataclass_fields__"):
        return vars(value)
    if kind != "bytes":
        try:
            items = iter(value)
        except TypeError:
            pass
        else:
            return list(items)
    raise TypeError(f"Object of type {kind} is not JSON serializable")


def with_plain_members(value):
    """Copy data for `json.dumps`, with the value of each member of an enumeration that is also an int or a str."""
    if _isinstance(value, dict):
        return {with_plain_members(key): with_plain_members(item) for key, item in value.items()}
    if _isinstance(value, (list, tuple)):
        return [with_plain_members(item) for item in value]
    return value.value if getattr(value, "_is_plain_", False) else value


# Classes


class Object:
    """What `object()` makes."""


class Descriptor:
    """A property, class method or static method. `attributes.read` applies it."""

    def __init__(self, kind, function):
        self.kind = kind
        self.function = function

    def get(self, owner, name):
        if self.kind == "staticmethod":
            return self.function
        if self.kind == "classmethod":
            return partial(self.function, owner if _isinstance(owner, type) else type(owner))
        value = self.function(owner)
        if self.kind == "cached_property":
            setattr(owner, name, value)
        return value


def classmethod(function):
    return Descriptor("classmethod", function)


def inherited(cls, instance, name):
    """Return `super().NAME` for a method of `cls`."""
    order = (instance if _isinstance(instance, type) else type(instance)).__mro__
    for base in order[order.index(cls) + 1 : -1]:
        found = getattr(base, name, END)
        if _isinstance(found, Descriptor):
            return found.get(instance, name)
        if found is not END:
            return partial(found, instance)
    if name == "__init__":
        return lambda: None
    raise AttributeError(f"'super' object has no attribute '{name}'")


def isinstance(value, kind):
    if type(kind) is tuple:
        return any([isinstance(value, each) for each in kind])
    if type(kind).__name__ == "EnumType":
        return kind.is_class_of(value)
    if _isinstance(value, OwnException) and _isinstance(kind, type):
        for base in type(value).__mro__:
            if base is not OwnException and hasattr(base, "_built_in") and issubclass(base._built_in, kind):
                return True
    return _isinstance(value, kind)


# Exceptions

IOError = OSError
UnicodeError = ValueError
_wrapped = {}
_wrapped_by_text = {}
"""An exception that passes a built-in function, as from a generator through `list`, comes out as a copy."""


class OwnException:
    """The base of a script's own exception classes."""

    _built_in = Exception

    def __new__(cls, *args, **kwargs):
        error = object.__new__(cls)
        error.args = args
        return error

    def __init__(self, *args):
        self.args = args

    def __str__(self):
        return str(self.args[0]) if len(self.args) == 1 else str(self.args or "")

    def __repr__(self):
        return f"{type(self).__name__}({', '.join(map(repr, self.args))})"


def exception_base(built_in):
    if issubclass(built_in, OwnException):
        return built_in
    return type(built_in.__name__, (OwnException,), {"_built_in": built_in})


class ConnectionError(OwnException):
    _built_in = OSError


def new_exception(kind, *args):
    """Make a built-in exception, which in the sandbox takes only one text."""
    return kind(str(args[0] if len(args) == 1 else args)) if args else kind()


def wrap_exception(error):
    if _isinstance(error, type):
        error = error()
    if not _isinstance(error, OwnException):
        return error
    wrapper = error._built_in(f"{type(error).__name__}: {error}")
    _wrapped[id(wrapper)] = (wrapper, error)  # keeping the wrapper keeps its id from being used again
    _wrapped_by_text[repr(wrapper)] = error
    return wrapper


def unwrap_exception(error):
    if id(error) in _wrapped:
        return _wrapped[id(error)][1]
    return _wrapped_by_text.get(repr(error), error)


def catching(kind):
    """Return what makes an `except` clause match if the current exception is of this kind."""
    return BaseException if isinstance(unwrap_exception(current_exception()), kind) else ()


def current_exception():
    try:
        raise
    except BaseException as error:
        return error
