"""Tables that read well in a terminal and paste into Markdown."""

from collections.abc import Sequence


def markdown(rows: Sequence[dict[str, object]]) -> str:
    """The first row's keys are the heading."""
    lines = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
