"""Wraps the sandbox's `re`.

Its `sub` takes no function and misreads templates, its `$` is stricter, and it skips a match that starts where the
last one ended if either is empty.
"""

import re as _re
from re import *

VERBOSE = X = 64
UNICODE = U = 0
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "\\": "\\", "0": "\0"}
_TOKEN = r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?<?[=!]|."
_ANCHORS = ("^", "$", r"\A", r"\Z", r"\b", r"\B")
_LOOKBEHINDS = ("(?<=", "(?<!")
_LOOKAROUNDS = ("(?=", "(?!", *_LOOKBEHINDS)
_MAX_LOOKBEHIND = 100
_compiled = {}


class Pattern:
    def __init__(self, pattern, flags):
        self.pattern = pattern
        self.flags = flags
        if "$" in pattern and not flags & MULTILINE and not _re.search(r"\(\?[a-z]*m", pattern):
            pattern = "".join([r"(?=\n?\Z)" if part == "$" else part for part in _re.findall(_TOKEN, pattern)])
        self._source = pattern
        self._native = _re.compile(pattern, flags)
        self._lead = _MAX_LOOKBEHIND if any([start in pattern for start in _LOOKBEHINDS]) else 1
        self._may_prefer_empty = _re.search(r"\||[*?}]\?", pattern) is not None
        self._matches_empty = None
        self._variants = {}

    def __repr__(self):
        return f"re.compile({self.pattern!r})"

    def search(self, string, pos=0):
        if not pos:
            return self._native.search(string)
        lead = min(pos, self._lead)
        found = self._with_lead(lead).search(string[pos - lead :])
        return found and _MatchAt(found, pos - lead, lead)

    def match(self, string, pos=0):
        if not pos:
            return self._native.match(string)
        lead = min(pos, self._lead)
        found = self._with_lead(lead).match(string[pos - lead :])
        return found and _MatchAt(found, pos - lead, lead)

    def _with_lead(self, lead, then=""):
        """The pattern after any `lead` characters, which `\\b` and a lookbehind need to see."""
        if (lead, then) not in self._variants:
            flags, rest = _re.fullmatch(r"(?s)(\(\?[a-z]+\))?(.*)", self._source).groups()
            end = "\n" if self.flags & VERBOSE or "x" in (flags or "") else ""
            source = f"{flags or ''}(?s:.{{{lead}}})(?:{rest}{end}){then}"
            self._variants[lead, then] = _re.compile(source, self.flags)
        return self._variants[lead, then]

    def _may_be_empty(self):
        """Whether the pattern could match an empty text, if all its anchors and lookarounds held."""
        if self._matches_empty is None:
            parts = ["(?:x?)" if part in _ANCHORS else part for part in _re.findall(_TOKEN, self.pattern)]
            relaxed = "".join(["(?:|" if part in _LOOKAROUNDS else part for part in parts])
            self._matches_empty = _re.compile(relaxed, self.flags).match("") is not None
        return self._matches_empty

    def _matches(self, string):
        native = self._native.finditer(string)
        if not self._may_be_empty():
            return native
        matches = []
        for found, following in zip(native, [*native[1:], None]):
            matches.append(found)
            start, end = found.span()
            if start < end and following and following.start() == end:
                continue
            if start < end:
                empty = self._empty_match(string, end)
                if not empty:
                    continue
                matches.append(empty)
            if self._may_prefer_empty:
                self._refuse_longer_match(string, end)
        return matches

    def _empty_match(self, string, pos):
        """A match keeps a copy of its text, so this one gets only what it needs: for `$`, two more characters."""
        lead = min(pos, self._lead)
        end = None if "(?=" in self.pattern or "(?!" in self.pattern else pos + 2
        found = self._with_lead(lead, f"(?<!(?s:.{{{lead + 1}}}))").match(string[pos - lead : end])
        return found and _MatchAt(found, pos - lead, lead)

    def _refuse_longer_match(self, string, pos):
        """After an empty match, Python looks for a longer one at the same place."""
        lead = min(pos, self._lead)
        if self._with_lead(lead, f"(?<=(?s:.{{{lead + 1}}}))").match(string[pos - lead :]):
            raise NotImplementedError(
                f"{self.pattern!r} matches both nothing and something at {pos}. Put the longer choice first."
            )

    def fullmatch(self, string):
        return self._native.fullmatch(string)

    def findall(self, string):
        if not self._may_be_empty():
            return self._native.findall(string)
        rows = [[text or "" for text in found.groups() or [found[0]]] for found in self._matches(string)]
        return [row[0] if len(row) == 1 else tuple(row) for row in rows]

    def finditer(self, string):
        return iter(self._matches(string))

    def split(self, string, maxsplit=0):
        if not self._may_be_empty():
            return self._native.split(string, maxsplit)
        parts = []
        done = 0
        for found in self._matches(string)[: maxsplit or None]:
            parts += [string[done : found.start()], *found.groups()]
            done = found.end()
        return [*parts, string[done:]]

    def sub(self, repl, string, count=0):
        only_deletes = repl == "" and not count and not self._may_prefer_empty
        if only_deletes or (isinstance(repl, str) and "\\" not in repl and not self._may_be_empty()):
            return self._native.sub(repl, string, count)
        return self.subn(repl, string, count)[0]

    def subn(self, repl, string, count=0):
        replace = _template(repl) if isinstance(repl, str) else repl
        matches = self._matches(string)[: count or None]
        parts = []
        done = 0
        for found in matches:
            start, end = found.span()
            parts += [string[done:start], replace(found) or ""]
            done = end
        return "".join(parts) + string[done:], len(matches)


class _MatchAt:
    """A match in the part of a text from `offset`, without its first `lead` characters."""

    def __init__(self, found, offset, lead):
        self._found = found
        self._offset = offset
        self._lead = lead
        self.groups = found.groups
        self.groupdict = found.groupdict

    def __getitem__(self, group):
        return self._found[0][self._lead :] if group == 0 else self._found[group]

    def group(self, first=0, *others):
        return tuple([self[each] for each in (first, *others)]) if others else self[first]

    def span(self, group=0):
        start, end = self._found.span(group)
        return (start, end) if start < 0 else (start + self._offset + self._lead * (group == 0), end + self._offset)

    def start(self, group=0):
        return self.span(group)[0]

    def end(self, group=0):
        return self.span(group)[1]


def _template(text):
    """Return a function that fills in a replacement such as `\\1-\\g<name>` from a match."""
    parts = []
    for name, number, escaped, literal in _re.findall(r"(?s)\\g<(\w+)>|\\([1-9]\d?)|\\(.)|([^\\]+)", text):
        if group := name or number:
            parts.append((int(group) if group.isdigit() else group, ""))
        else:
            parts.append((None, literal or _ESCAPES.get(escaped, "\\" + escaped)))
    return lambda found: "".join([text if group is None else found.group(group) or "" for group, text in parts])


def compile(pattern, flags=0):
    if isinstance(pattern, Pattern):
        return pattern
    key = (pattern, flags)
    if key not in _compiled:
        if len(_compiled) > 100:
            _compiled.clear()
        _compiled[key] = Pattern(pattern, flags)
    return _compiled[key]


def search(pattern, string, flags=0):
    return compile(pattern, flags).search(string)


def match(pattern, string, flags=0):
    return compile(pattern, flags).match(string)


def fullmatch(pattern, string, flags=0):
    return compile(pattern, flags).fullmatch(string)


def findall(pattern, string, flags=0):
    return compile(pattern, flags).findall(string)


def finditer(pattern, string, flags=0):
    return compile(pattern, flags).finditer(string)


def split(pattern, string, maxsplit=0, flags=0):
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern, repl, string, count=0, flags=0):
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern, repl, string, count=0, flags=0):
    return compile(pattern, flags).subn(repl, string, count)
