"""What `--dry-run` shows of a change."""

from collections.abc import Iterator
from difflib import unified_diff

from gateway.config.parsing import decode
from gateway.hosts.add.change import Change
from gateway.redaction import Redactor


def preview(change: Change, redactor: Redactor) -> str:
    return "\n".join(_parts_of(change, redactor))


def _parts_of(change: Change, redactor: Redactor) -> Iterator[str]:
    for file in change.files:
        before = decode(file.data or b"", file.path).splitlines()
        lines = unified_diff(before, file.text.splitlines(), str(file.path), str(file.path), n=0, lineterm="")
        yield redactor.redact("\n".join(lines))
    if change.env_lines:
        yield f"The env file would get {', '.join(line.partition('=')[0].lstrip('# ') for line in change.env_lines)}."
