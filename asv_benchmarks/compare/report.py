"""Rows of measurements as a Markdown table. A cell's type says how it prints."""

from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]


class Seconds(float):
    def __str__(self) -> str:
        unit, scale = ("s", 1) if self >= 1 else ("ms", 1e3) if self >= 1e-3 else ("µs", 1e6)
        return f"{self * scale:.3g} {unit}"


class Ratio(float):
    def __str__(self) -> str:
        return f"{self:.2f}x" if self < 10 else f"{self:.1f}x"


class Score(float):
    def __str__(self) -> str:
        return f"{self:.4f}"


class Difference(float):
    def __str__(self) -> str:
        return f"{self:+.4f}"


class Bytes(float):
    def __str__(self) -> str:
        return f"{self / 1e6:,.1f} MB"


def speedup(ours: float, *theirs: float | None) -> Ratio | None:
    """Return how many times faster we are than the fastest peer that ran."""
    present = [seconds for seconds in theirs if seconds is not None]
    return Ratio(min(present) / ours) if present else None


def _summary(cells: list[Any]) -> Any:
    if ratios := [cell for cell in cells if isinstance(cell, Ratio)]:
        return Ratio(geometric_mean(ratios)) if min(ratios) > 0 else ""
    if differences := [cell for cell in cells if isinstance(cell, Difference)]:
        return Difference(sum(differences) / len(differences))
    return ""


def markdown(rows: list[Row]) -> str:
    """Lay out `rows`; None is an absent peer. Ratios get a geometric mean, differences a mean."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [[row.get(name, "") for name in names] for row in rows]
    means = [_summary([row.get(name) for row in rows]) for name in names[1:]]
    if len(rows) > 1 and any(mean != "" for mean in means):
        geometric = any(isinstance(mean, Ratio) for mean in means)
        lines.append(["**Geometric mean**" if geometric else "**Mean**", *means])
    texts = [["absent" if cell is None else str(cell) for cell in line] for line in [names, *lines]]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        "| " + " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) + " |"
        for first, *rest in texts
    )
