"""Scripts mean in the sandbox what they mean in CPython."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scripts.reference import compare_with_cpython, read_corpus

CORPORA = sorted(Path(__file__).with_name("corpus").glob("*.txt"))


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.stem)
def test_scripts_give_the_output_of_cpython(corpus):
    scripts = read_corpus(corpus)
    assert len(scripts) > 20
    assert compare_with_cpython(scripts) == {}


def indented(block):
    return "".join(f"    {line}\n" for line in block.splitlines())


def compound(blocks):
    templates = st.sampled_from(
        [
            "{0}{1}",
            "if tick() % 2:\n{2}else:\n{3}",
            "for i in range(2):\n{2}    if tick() % 3 == 0: break\n{3}else:\n    tick()\n",
            "while tick() % 4:\n{2}    if tick() % 2: continue\nelse:\n{3}",
            "try:\n{2}except KeyError:\n{3}",
            "try:\n{2}except KeyError:\n    tick()\nelse:\n{3}finally:\n    tick()\n",
        ]
    )
    return st.builds(lambda form, a, b: form.format(a, b, indented(a), indented(b)), templates, blocks, blocks)


SIMPLE = ["yield tick()\n", "yield from [tick(), i]\n", "i += tick()\n", "if tick() % 3 == 0: raise KeyError\n"]
BODIES = st.recursive(st.sampled_from([*SIMPLE, "if tick() % 7 == 0: return\n"]), compound, max_leaves=8)
GENERATOR = """
ticks = []
def tick():
    ticks.append(len(ticks))
    return len(ticks) if len(ticks) < 99 else 0
def generate(i):
    yield 0
{body}
try:
    for value in generate(0):
        print(value, len(ticks))
except KeyError:
    print("raised")
"""


@settings(max_examples=8)
@given(st.lists(BODIES, min_size=20, max_size=20))
def test_any_generator_takes_the_same_steps_as_in_cpython(bodies):
    assert compare_with_cpython({body: GENERATOR.format(body=indented(body)) for body in bodies}) == {}


@pytest.mark.parametrize("pattern", ["|a", "a*?", r"\b|\w+"])
def test_a_pattern_whose_matches_the_sandbox_would_miss_raises(pattern):
    different = compare_with_cpython({"script": f"import re\nre.sub({pattern!r}, '', 'aa')"})
    assert "NotImplementedError" in different["script"].error
