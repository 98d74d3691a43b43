"""What a model is told about its script. After a failure, that is enough to go on without repeating a write."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from gateway.core import CallerView
from gateway.metatools.script_calls import MadeCall
from gateway.scripts.types import Failure, Outcome
from gateway.search.render import clip
from gateway.state import StoreError
from gateway.util.content import with_notice
from gateway.util.text import counted
from gateway.util.values import Json, compact, error_result, text_block

MAX_LISTED = 12
"""More calls are summed up by tool."""
MAX_GROUPS = 20
MAX_SHAPES = 4
MAX_NOTICES = 5
MAX_APPROVALS = 10


async def report(
    view: CallerView, outcome: Outcome, calls: Sequence[MadeCall], approvals: Iterable[str], notices: Iterable[str]
) -> Json:
    error = outcome.failure.error if outcome.failure else ""
    lines = []
    if outcome.failure:
        result = error_result(await _failure_text(view, outcome.failure, outcome.printed, calls))
    else:
        output = _output_of(outcome)
        result = {"content": [text_block(output or f"It printed nothing. {_count_of(calls)}")]}
        if output and any(call.status != "succeeded" for call in calls):
            lines.append(_count_of(calls))
    if waiting := [approval for approval in dict.fromkeys(approvals) if approval not in error]:
        lines.append(_approvals_line(waiting))
    others = [notice for notice in notices if notice not in error]
    lines += others[:MAX_NOTICES]
    if left_out := others[MAX_NOTICES:]:
        lines.append(f"Left out: {counted(len(left_out), 'more notice')}.")
    for line in lines:
        result = with_notice(result, line)
    return result


def _approvals_line(approvals: Sequence[str]) -> str:
    """Join the approvals, because a result that is cut keeps only its first few notices."""
    line = " ".join(approvals[:MAX_APPROVALS])
    if left_out := approvals[MAX_APPROVALS:]:
        line += f" The same holds for {counted(len(left_out), 'more call')}, which `toolsift approve` lists."
    return line


def _output_of(outcome: Outcome) -> str:
    printed, value = outcome.printed.removesuffix("\n"), outcome.value
    if value is None:
        return printed
    written = value if isinstance(value, str) else compact(value)
    return f"{printed}\n{written}" if printed else written


def _count_of(calls: Sequence[MadeCall]) -> str:
    counts = [f"{count:,} {status}" for status, count in Counter(call.status for call in calls).items()]
    return f"Its calls: {', '.join(counts)}." if calls else "It called no tool."


async def _failure_text(view: CallerView, failure: Failure, printed: str, calls: Sequence[MadeCall]) -> str:
    """Write the error first and the printed text last, because a long result is cut at its end."""
    place = f" at line {failure.line}: {clip(failure.source_line or '', 200)}" if failure.line else "."
    lines = [f"The script failed{place}", failure.error]
    if failure.hint:
        lines.append(failure.hint)
    if failure.undefined_name:
        lines += await _tools_like(view, failure.undefined_name)
    lines.append(_count_of(calls))
    if len(calls) <= MAX_LISTED:
        lines += [f"{n}. {call.tool} {call.arguments} {call.status}" for n, call in enumerate(calls, 1)]
    else:
        lines += _summary_of(calls)
        with suppress(StoreError):
            listed = [{"tool": call.tool, "arguments": call.arguments, "status": call.status} for call in calls]
            lines.append(f'`await read_result("{await view.results.keep(compact(listed))}")` lists them all.')
    answered = list(dict.fromkeys(call.tool for call in reversed(calls) if call.status == "succeeded"))
    shapes = await view.scripts.shapes_of(answered[:MAX_SHAPES])
    lines += [f"{tool} last returned {shape}" for tool, shape in shapes.items()]
    if answered:
        lines.append("Nothing was undone. Do not repeat a call that has made its change.")
    if printed:
        lines += ["It printed:", printed.removesuffix("\n")]
    return "\n".join(lines)


async def _tools_like(view: CallerView, undefined_name: str) -> list[str]:
    """Suggest the tools that a name may mean which lacks its server's prefix, or has a host's."""
    catalog = await view.catalog(waiting_for=())
    name = undefined_name.rpartition("__")[2]
    meant = [tool.name for tool in catalog.tools.values() if name in (tool.own_name, tool.name.replace("-", "_"))]
    return [f'A tool of that name is called as `await call_tool("{one}", {{...}})`.' for one in meant[:3]]


def _summary_of(calls: Sequence[MadeCall]) -> Iterator[str]:
    groups = defaultdict[tuple[str, str], list[str]](list)
    for call in calls:
        groups[call.tool, call.status].append(call.arguments)
    for (tool, status), arguments in list(groups.items())[:MAX_GROUPS]:
        which = arguments[0] if len(arguments) == 1 else f"the first {arguments[0]}, the last {arguments[-1]}"
        yield f"{tool}: {len(arguments):,} {status}, {which}"
