"""Numbers as people read them."""


def rounded(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    size, unit = (1e-3, "ms") if seconds < 0.9995 else (1, "s") if seconds < 120 else (60, "min")
    return f"{seconds / size:.{2 if seconds / size < 99 else 3}g} {unit}"
