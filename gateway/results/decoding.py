"""The value that a result stands for in a script: its structured content, else its text, decoded where it is data."""

import ast
import re
from io import StringIO
from typing import Any

import msgspec

from gateway.util.content import blocks_of, notice_blocks, text_of
from gateway.util.json_limits import FROM_SERVER, check_limits
from gateway.util.values import Json, compact

MAX_EVALUATED = 20_000
"""Characters. Python's parser takes some 100 bytes for each, so a longer literal is rewritten as JSON."""
_STARTS_LITERAL = re.compile(r"\s*(?:[\[{(']|(?:True|False|None)\s*\Z)")
_LITERAL_TOKEN = re.compile(
    r"""
    (?P<common>(?:'[^'"\\\x00-\x1f]*+'|[-+.\d\s:\[\]{}eE]++|,(?!\s*[)\]}])){1,1000}+)
    |(?P<text>'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")
    |True|False|None|[(),]
    """,
    re.VERBOSE,
)
"""`common` is a stretch that differs from JSON only in its quotes."""
_QUOTED = re.compile(r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+["]""")
_PROSE = re.compile(
    r"""
    \d,0\d                      # [1,000]
    |\A[({][-+.\d\s]*+,\d       # (1,234) or (1,5)
    |\A\([^,]+\)\Z              # (5)
    |\A''\s*''                  # 'one' 'two'
    |\#                         # [1] # of 3
    """,
    re.VERBOSE,
)
"""What Python would evaluate but never prints, in a text whose strings have been emptied."""
_AS_JSON = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]", ",": ""}


def json_of(result: Json) -> str:
    """Return a result's value as JSON, without building the objects that a text spells.

    Several texts are a list if each is an array or an object, and else one text. With media or links, the value is a
    list with an item for each block.
    """
    if result.get("structuredContent") is not None:
        return compact(result["structuredContent"])
    blocks = own_blocks(result)
    texts = [text for block in blocks if (text := text_of(block)) is not None]
    if not blocks:
        return "null"
    if len(blocks) == len(texts) == 1:
        return json_of_text(texts[0])
    items = list(map(_json_of_block, blocks))
    if len(blocks) == len(texts) and not all(item.lstrip().startswith(("[", "{")) for item in items):
        return json_of_text("\n".join(texts))
    return f"[{','.join(items)}]"


def own_blocks(result: Json) -> list[Any]:
    """Return the blocks that the server sent, without the gateway's notices."""
    notices = notice_blocks(result)
    return [block for block in blocks_of(result) if block not in notices]


def json_of_text(text: str) -> str:
    """Return as JSON what a text spells in JSON or as a Python literal, or else the text itself."""
    if is_json(text):
        return text
    if _STARTS_LITERAL.match(text) and (rewritten := _literal_as_json(text.strip())) and is_json(rewritten):
        return rewritten
    return compact(text)


def is_json(text: str) -> bool:
    try:
        data = text.encode()
        check_limits(data, FROM_SERVER)
        msgspec.json.decode(data, type=msgspec.Raw)
    except (ValueError, msgspec.MsgspecError):
        return False
    return True


def _json_of_block(block: Any) -> str:
    text = text_of(block)
    return compact(block) if text is None else json_of_text(text)


def _literal_as_json(text: str) -> str | None:
    try:
        if len(text) > MAX_EVALUATED:
            return _rewritten(text)
        return None if _PROSE.search(_QUOTED.sub("''", text)) else compact(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _rewritten(literal: str) -> str | None:
    """Rewrite a literal token by token. The outcome may be no valid JSON."""
    written = StringIO()
    position = 0
    while token := _LITERAL_TOKEN.match(literal, position):
        if token.lastgroup == "common":
            written.write(token[0].replace("'", '"'))
        elif token.lastgroup == "text":
            written.write(compact(ast.literal_eval(token[0])))
        else:
            written.write(_AS_JSON[token[0]])
        position = token.end()
    return written.getvalue() if position == len(literal) else None
