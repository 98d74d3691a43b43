"""What a script gets for a result, and how that is described."""

import json
import random

import pytest

from gateway.results.decoding import MAX_EVALUATED, json_of
from gateway.results.shapes import shape_of_result
from gateway.util.content import with_notice
from gateway.util.values import text_block

pytestmark = pytest.mark.quick

IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def said(*blocks):
    return {"content": [text_block(block) if isinstance(block, str) else block for block in blocks]}


@pytest.mark.parametrize(
    ("result", "value"),
    [
        (said("text") | {"structuredContent": {"result": "[1]"}}, {"result": "[1]"}),
        (said('{"a": null}'), {"a": None}),
        (said("42"), 42),
        (said("[{'a': None, 'b': (1, True)}]"), [{"a": None, "b": [1, True]}]),
        (said("1, 2"), "1, 2"),
        (said("(1, 500)"), [1, 500]),
        (said("(1,)"), [1]),
        (said("()"), []),
        (said("[(1,2), '#1,000', 1e-05]"), [[1, 2], "#1,000", 1e-05]),
        (said("007"), "007"),
        (said("[INFO] begun"), "[INFO] begun"),
        (said("[__import__('os').getpid()]"), "[__import__('os').getpid()]"),
        (said("[" * 5000), "[" * 5000),
        (said("{'a': 1}", '{"a": 2}'), [{"a": 1}, {"a": 2}]),
        (said("one", "two"), "one\ntwo"),
        (said("A chart", IMAGE), ["A chart", IMAGE]),
        (with_notice(said("[1]"), "Mind this."), [1]),
        (said(), None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_value_of_a_result(result, value):
    assert json.loads(json_of(result)) == value


@pytest.mark.parametrize(
    "text", ["(1,000)", "(1,234.50)", "(-1,5)", "[1,000]", "{1,234}", "(5)", "('a, b')", "[1] # of 3", "'a'\t'b'"]
)
def test_prose_that_python_could_evaluate_stays_text(text):
    assert json.loads(json_of(said(text))) == text


@pytest.mark.parametrize("seed", range(5))
def test_a_long_python_literal_has_the_value_that_python_gives_it(seed):
    chance = random.Random(seed)
    pieces = ["'", '"', "\\", "None", "True", ", ]", "(", "\n", "\x00", "é", "😀", "\u200b", "e", ": "]

    def value(depth):
        kinds = [lambda: "".join(chance.choices(pieces, k=chance.randrange(4))), lambda: chance.random() * 1e-9]
        kinds += [lambda: chance.choice([None, True, False, -5, 10**25])]
        if depth:
            kinds += [lambda: (value(depth - 1),), lambda: {chance.choice(pieces): value(depth - 1), "b": []}]
        return chance.choice(kinds)()

    rows = [value(3) for _ in range(3000)]
    assert len(repr(rows)) > MAX_EVALUATED
    assert json.loads(json_of(said(repr(rows)))) == json.loads(json.dumps(rows))


ROWS = [{"id": n, "name": f"it's {n}", "tags": ["a", "b"]} for n in range(5000)]
ROW = "{id: int, name: str, tags: [str]}"


@pytest.mark.parametrize(
    ("result", "shape"),
    [
        (said(repr(ROWS)), f"[{ROW}]"),
        (said(json.dumps({"total": 1, "rows": ROWS}, indent=1)), f"{{total: int, rows: [{ROW}]}}"),
        (said() | {"structuredContent": {"result": json.dumps(ROWS)}}, f"{{result: str (JSON of [{ROW}])}}"),
        (said("[12:00] begun, at last\n" * 5000), "str"),
        (said(json.dumps({"ann": {"age": 1}, "bob": {"age": 2}})), "{<key>: {age: int}}"),
        (said(json.dumps({"user1": 1, "user2": 2})), "{<key>: int}"),
        (said(json.dumps({"ok": True, "sha256": "", "PROJ-4711": 1})), "{ok: bool, sha256: str, <key>: int}"),
        (said(json.dumps({"ok": True, "PROJ-47": 1})), "{ok: bool, <key>: int}"),
        (said(IMAGE), "[{type: str, data: str, mimeType: str}]"),
        (said("[]"), None),
    ],
    ids=range(10),
)
def test_a_shape_has_the_names_of_fields_and_no_data(result, shape):
    assert shape_of_result(result) == shape
