"""The runner's limits, failures and ownership of calls, with real workers."""

import asyncio
import json
import subprocess
import sys

import psutil
import pytest

from gateway.config.models.scripts import ScriptsConfig
from gateway.errors import CallError
from gateway.scripts.deadline import Deadline
from gateway.scripts.runner import ScriptRunner
from gateway.scripts.types import Outcome
from gateway.util.teams import current_team
from tests.support.needs import ROOT

pytestmark = pytest.mark.anyio


class Host:
    """Runs scripts that can call `echo`, `fail`, `hang` and `crash`."""

    def __init__(self):
        self.runner = ScriptRunner()
        self.calls = 0
        self.hanging = 0
        self.has_hung = asyncio.Event()
        self.released = asyncio.Event()

    async def run(self, code, deadline=None, **limits):
        functions = {"echo": self.echo, "fail": self.fail, "hang": self.hang, "crash": self.crash}
        return await self.runner.run(code, functions.get, ScriptsConfig(**limits), deadline)

    async def echo(self, args, kwargs):
        self.calls += 1
        return json.dumps(kwargs or args)

    async def fail(self, args, kwargs):
        raise CallError("The server said no.")

    async def hang(self, args, kwargs):
        self.hanging += 1
        self.has_hung.set()
        try:
            await self.released.wait()
        finally:
            self.hanging -= 1
        return "null"

    async def crash(self, args, kwargs):
        raise ZeroDivisionError


@pytest.fixture
async def host():
    host = Host()
    yield host
    await host.runner.aclose()


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("", None),
        ("x = 1", None),
        (r"'\d'", r"\d"),
        ("await echo(name='a', line=10**30)", {"name": "a", "line": 10**30}),
        ("if True:\n    return await echo('é', (1, 2))\n3", ["é", [1, 2]]),
        ("    x = 1\n    x + 1\n", 2),
        ("echo = await echo(1)\necho", [1]),
        ("import datetime\nawait echo({1}, datetime.date(2020, 1, 2), range(2))", [[1], "2020-01-02", [0, 1]]),
        ("{(1, 2): float('nan')}", "{(1, 2): nan}"),
        ("import sys\nsys.exit()\n1", None),
        (
            """d = {"k": ["a", "b"]}\nf"{d["k"][0]:>{len("ab")}}|{"\\n".join(f"{x + "}"}" for x in d["k"])}\"""",
            " a|a}\nb}",
        ),
    ],
)
async def test_a_scripts_value(host, code, value):
    assert await host.run(code) == Outcome(value=value)


@pytest.mark.parametrize(
    ("code", "error", "hint"),
    [
        ("x = 1\r\n\r\n{}['id']  # here", "KeyError: 'id'", None),
        ("x = [\n  'é日本語', 1,\n  1 / 0,  # here\n  2]", "ZeroDivisionError", None),
        ("def g():\n  for x in [1]:\n    yield x\n    del x[0]  # here\nlist(g())", "TypeError", None),
        ("x = (\n  1 / n  # here\n  for n in [0])\nnext(x)", "ZeroDivisionError", None),
        ('d = {}\nprint(f"{d["a"]}")  # here', "KeyError: 'a'", None),
        ('d = {\'a\': 1}\nprint(f"{d["a"]}")\nx = = 1  # here', "SyntaxError", None),
        ("x = 1\ny = 'open  # here", "SyntaxError", None),
        ("import re\n\nre.compile('(')  # here", "Error", None),
        ("class Mine(Exception): pass\ntry:\n  raise Mine('x')  # here\nexcept KeyError:\n  pass", "Mine: x", None),
        ("import asyncio\ncalls = [fail()]  # here\nawait asyncio.gather(*calls)", "The server said no.", None),
        ("import asyncio\nasync def f():\n  [][0]  # here\nawait asyncio.gather(f())", "IndexError", None),
        ("import asyncio\nasync with asyncio.Lock():\n  [][0]  # here", "IndexError", None),
        ("try:\n  for x in [1, 0]:\n    1 / x  # here\n    y = x\nexcept KeyError:\n  pass", "ZeroDivisionError", None),
        ("try:\n  1 / 0  # here\nfinally:\n  print()", "ZeroDivisionError", None),
        ("import sys\nsys.exit('bad')  # here", "SystemExit: bad", None),
        ("import datetime, zoneinfo\ndatetime.time(tzinfo=zoneinfo.ZoneInfo('CET'))  # here", "combine()", None),
        ("r = echo(a=1)\nr['a']  # here", "TypeError", "await"),
        ("async def main(): pass\nmain()  # here", "never awaited", "await"),
        ("class D(dict): pass  # here", "TypeError", "attribute"),
        ("class A: pass\nsorted([A(), A()])  # here", "TypeError", "key="),
        ("from asyncio import Barrier  # here", "ImportError", "only a part"),
        ("open('notes.txt', 'w')  # here", "PermissionError: A script has no files", None),
        ("def f(): f()  # here\nf()", "RecursionError", "loop"),
        ("x = 1\n'a' * 10**10  # here", "MemoryError", "scripts.memory_megabytes"),
    ],
)
async def test_a_failure_has_its_line_in_the_source(host, code, error, hint):
    failure = (await host.run(code)).failure
    (line,) = [number for number, text in enumerate(code.splitlines(), 1) if text.endswith("# here")]
    assert (failure.line, failure.source_line) == (line, code.splitlines()[line - 1].strip())
    assert error in failure.error
    assert hint in failure.hint if hint else failure.hint is None


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("import pandas as pd", "lists of dicts"),
        ("import urllib.request", "Call a tool"),
        ("from tools import echo", "The modules are: abc, ast, asyncio"),
        ("echo(2)", "await"),
        ("def f(): print((yield))", "Append to a list"),
        ("class A:\n  def __getattr__(self, name): return 1", "ordinary method"),
    ],
)
async def test_what_cannot_run_is_refused_before_any_call(host, code, hint):
    failure = (await host.run(f"await echo(1)\n{code}")).failure
    assert hint in failure.hint
    assert failure.line >= 2
    assert host.calls == 0


@pytest.mark.parametrize(
    "code",
    ["(" * 5000, "x = " + "1 + " * 40_000 + "1", "-" * 100_000 + "1", "'\0'", "'\ud800'", "#" * 200_001],
    ids=len,
)
async def test_source_that_cannot_be_read_is_a_failure(host, code):
    assert (await host.run(code)).failure.error.startswith(("SyntaxError", "The script is longer"))


async def test_an_undefined_name_is_given_and_what_was_printed_is_kept(host, capfd):
    outcome = await host.run("import sys\nprint('a')\nprint('b', file=sys.stderr)\nawait ecko()")
    assert (outcome.printed, outcome.failure.undefined_name, outcome.failure.line) == ("a\nb\n", "ecko", 4)
    assert capfd.readouterr() == ("", "")


async def test_no_files_no_environment_and_nothing_from_an_earlier_script(host, tmp_path, monkeypatch):
    monkeypatch.setenv("A_SECRET", "1")
    (file := tmp_path / "file.py").write_text("x = 1")
    assert (await host.run("import os\nkept = 1\n[dict(os.environ), os.getenv('A_SECRET')]")).value == [{}, None]
    assert (await host.run("kept")).failure.undefined_name == "kept"
    for code in ("open({!r})", "import pathlib\npathlib.Path({!r}).read_text()", "import os\nos.stat({!r})"):
        assert "has no files" in (await host.run(code.format(str(file)))).failure.error


STUBBORN = "for _ in range(10**9):\n  try:\n    {}\n  except BaseException:\n    pass"


@pytest.mark.parametrize(
    ("code", "limits"),
    [
        (STUBBORN.format("pass"), {"compute_seconds": 0.05}),
        (STUBBORN.format("print('x' * 100)"), {"max_output_characters": 1000}),
        (STUBBORN.format("await echo()"), {"max_calls": 3}),
        ("'x' * 1000", {"max_output_characters": 1000}),
        ("import time\ntime.sleep(1000)", {"timeout_seconds": 0.05}),
        ("x = [1] * 10\nfor _ in range(9): x = [x] * 10\nx", {"memory_megabytes": 8}),
        ("x = [1] * 10\nfor _ in range(9): x = [x] * 10\nawait echo(x)", {"memory_megabytes": 8}),
    ],
)
async def test_a_limit_ends_the_script_and_is_named(host, code, limits):
    outcome = await host.run(code, **limits)
    assert f"scripts.{next(iter(limits))}" in outcome.failure.hint
    assert len(outcome.printed) <= 1000
    assert host.calls <= 3
    assert (await host.run("1")).value == 1


async def test_calls_run_side_by_side_up_to_the_limit(host):
    code = "import asyncio\nawait asyncio.gather(*[hang() for _ in range(9)])"
    script = asyncio.create_task(host.run(code, parallel_calls=4))
    while host.hanging < 4:
        await asyncio.sleep(0.01)
    await host.run("await echo()")
    assert host.hanging == 4
    host.released.set()
    assert (await script).value == [None] * 9


@pytest.mark.parametrize("end", ["1", "1 / 0"])
async def test_no_call_outlives_its_script(host, end):
    await host.run(f"import asyncio\nasyncio.create_task(hang())\nawait echo()\nawait echo()\n{end}")
    assert host.has_hung.is_set()
    assert host.hanging == 0


async def test_cancelling_ends_the_calls_and_the_worker(host):
    before = set(psutil.Process().children())
    script = asyncio.create_task(host.run("await hang()"))
    await host.has_hung.wait()
    (worker,) = set(psutil.Process().children()) - before
    script.cancel()
    with pytest.raises(asyncio.CancelledError):
        await script
    assert host.hanging == 0
    await asyncio.to_thread(worker.wait, 30)


async def test_a_killed_worker_is_a_failure_and_is_replaced(host):
    before = set(psutil.Process().children())
    script = asyncio.create_task(host.run("await hang()"))
    await host.has_hung.wait()
    (worker,) = set(psutil.Process().children()) - before
    worker.kill()
    host.released.set()
    assert "The sandbox stopped" in (await script).failure.error
    assert (await host.run("1")).value == 1


async def test_idle_workers_end_and_start_again(host):
    host.runner = ScriptRunner(idle_seconds=0.01)
    before = set(psutil.Process().children())
    script = asyncio.create_task(host.run("await hang()\n1"))
    await host.has_hung.wait()
    (worker,) = set(psutil.Process().children()) - before
    await host.run("2")
    await asyncio.sleep(0.1)
    host.released.set()
    assert (await script).value == 1
    await asyncio.to_thread(worker.wait, 30)
    assert (await host.run("3")).value == 3


async def test_a_crash_of_a_function_is_raised_and_not_shown_to_the_script(host):
    with pytest.raises(ZeroDivisionError):
        await host.run(STUBBORN.format("await crash()"))


async def test_a_paused_deadline_does_not_run_out(host):
    deadline = Deadline(0.05)
    with deadline.paused():
        script = asyncio.create_task(host.run("x = 1\nawait hang()", deadline))
        await host.has_hung.wait()
        with deadline.paused():
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.1)
        assert not script.done()
    failure = (await script).failure
    assert (failure.error, failure.line) == ("The script reached the limit of 0.05 seconds.", 2)


async def test_a_team_waits_only_for_its_own_scripts(host):
    async def run_as(team, code):
        current_team.set(team)
        return await host.run(code, concurrent_scripts=1)

    first = asyncio.create_task(run_as("a", "await hang()"))
    await host.has_hung.wait()
    second = asyncio.create_task(run_as("a", "2"))
    assert (await asyncio.create_task(run_as("b", "3"))).value == 3
    assert not second.done()
    host.released.set()
    assert [(await script).value for script in (first, second)] == [None, 2]


def test_the_sandbox_is_not_loaded_before_a_script():
    code = "import sys, gateway.scripts.runner as r; r.ScriptRunner(); print('pydantic_monty' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"
