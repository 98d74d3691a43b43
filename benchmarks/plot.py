"""A plot of `benchmarks.calls --json FILE`: `python -m benchmarks.plot FILE > docs/images/calls.svg`."""

import json
import sys
from html import escape
from itertools import groupby
from pathlib import Path

LABELS, BARS, ROW = 160, 440, 22
OURS, THEIRS = "#2563eb", "#9ca3af"


def plot(rows: list[dict]) -> str:
    """Each group has a scale of its own, from zero to its fastest."""
    marks, y = ['<text x="12" y="26" font-size="15" font-weight="600">Calls a second, 32 at once</text>'], 34
    for group, members in groupby(rows, key=lambda row: row["name"].partition(": ")[0]):
        rates = {row["name"].partition(": ")[2]: row["calls_per_s"] for row in members}
        if "toolsift" not in rates:
            continue
        marks.append(f'<text x="12" y="{(y := y + ROW + 8)}" font-weight="600">{escape(group)}</text>')
        for name, rate in rates.items():
            y, width = y + ROW, round(BARS * rate / max(rates.values()))
            colour = OURS if name.startswith("toolsift") else THEIRS
            marks += [
                f'<text x="24" y="{y}">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" width="{width}" height="15" rx="2" fill="{colour}"/>',
                f'<text x="{LABELS + width + 6}" y="{y}">{rate:,}</text>',
            ]
    size = f'width="{LABELS + BARS + 70}" height="{y + 18}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#111827">'
    return "\n".join([frame, f'<rect {size} fill="#fff"/>', *marks, "</svg>"])


if __name__ == "__main__":
    print(plot(json.loads(Path(sys.argv[1]).read_bytes())))
