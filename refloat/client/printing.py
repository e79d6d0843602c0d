"""Lines for a terminal or a pipe.

Much of the text comes from clusters and other users, so all of it passes through `paint`.
"""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import click

from refloat.client.server import Json
from refloat.logs import printable

Lines = Iterator[str]

_WORDS_BY_COLOUR = {
    "red": "failed looping stuck blocked unreadable down immutable rejected conflict",
    "yellow": "degraded in_progress planning proposed partial stale cancelled missing unowned "
    "extra",
    "green": "healthy serving succeeded deployed",
    "cyan": "queued running patchable",
}
_COLOURS = {word: colour for colour, words in _WORDS_BY_COLOUR.items() for word in words.split()}
_STATE_COLUMNS = ("HEALTH", "CONDITION", "STATE", "STATUS")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def paint(text: object, colour: str | None = None, *, bold: bool = False) -> str:
    """The text on one line, with control characters written out."""
    safe = printable(str(text).replace("\n", " ").replace("\t", " "))
    return click.style(safe, fg=colour, bold=bold or None) if colour or bold else safe


def state(word: str) -> str:
    return paint(word, _COLOURS.get(word))


def field(label: str, text: str) -> str:
    """`text` is already painted."""
    return f"{label + ':':<11} {text}"


def bullet(text: object, colour: str | None = None) -> Lines:
    """Wrapped on a terminal, and one line in a pipe."""
    lines = [f"  - {paint(text)}"]
    if sys.stdout.isatty():
        lines = textwrap.wrap(
            lines[0],
            max(shutil.get_terminal_size().columns, 40),
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return (paint(line, colour) for line in lines)


def section(title: str, lines: Iterable[str]) -> Lines:
    """Nothing if there are no lines."""
    if body := list(lines):
        yield from ("", paint(title, bold=True), *body)


def bullets(title: str, texts: Iterable[object], colour: str | None = None) -> Lines:
    return section(title, (line for text in texts for line in bullet(text, colour)))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0) -> Lines:
    """As kubectl's. No cell is empty, so `awk` can count columns; the last may have spaces."""
    cells = [[paint("-" if cell in (None, "") else cell) for cell in row] for row in rows]
    if not cells:
        return
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    widths[-1] = 0
    margin = " " * indent
    yield margin + paint("   ".join(map(str.ljust, headers, widths)), bold=True)
    for row in cells:
        yield margin + "   ".join(
            (state(cell) if header in _STATE_COLUMNS else cell) + " " * (width - len(cell))
            for header, cell, width in zip(headers, row, widths, strict=True)
        )


def age(moment: str | None) -> str:
    if not moment:
        return ""
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()))
    return next((f"{seconds // n}{unit}" for unit, n in _UNITS if seconds >= 2 * n), f"{seconds}s")


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Colours are dropped in a pipe."""
    if text := "\n".join(lines):
        click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def report(output: str, answer: Json, lines: Iterable[str]) -> None:
    if output == "json":
        click.echo(json.dumps(answer, indent=2))
    elif output == "yaml":
        import yaml

        click.echo(yaml.safe_dump(answer, sort_keys=False), nl=False)
    else:
        say(lines)
