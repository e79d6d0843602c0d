"""Makes text from a cluster or a user harmless in any chat.

Each service has its own escapes, and most link a bare host name whatever is escaped. So the
characters that mentions and links are made of give way to look-alikes that no service acts on.
"""

import re
import unicodedata
from functools import lru_cache

DOT = "\N{ONE DOT LEADER}"

_ALWAYS = str.maketrans(
    {
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "`": "'",
        "\\": "\N{SET MINUS}",
        # Host names may be written with these, too.
        "\N{IDEOGRAPHIC FULL STOP}": DOT,
        "\N{FULLWIDTH FULL STOP}": DOT,
        "\N{HALFWIDTH IDEOGRAPHIC FULL STOP}": DOT,
    }
)
_IN_PLACE = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"&(?=#|\w+;)", "\N{FULLWIDTH AMPERSAND}"),
        (r"#(?=\S)", "\N{FULLWIDTH NUMBER SIGN}"),
        (r"~(?=\S)", "\N{TILDE OPERATOR}"),
        (r"\](?=[(\[:])", "] "),
        (r"/(?=[*_]*/)", "\N{DIVISION SLASH}"),
        (r"(mailto|tel|sms|sips?|xmpp|callto|skype|msteams|matrix):(?=\S)", "\\1\N{RATIO}"),
        # Every dot inside a word, but for those of a version such as 1.2.3.
        (r"\.(?=\d+\.\d+\.\d)|(?<!\d)\.(?=[^\s.,\"')])|\.(?=[^\s\d.,\"')])", DOT),
    )
]


def escape_line(text: str, limit: int = 500) -> str:
    """One line of at most `limit` characters."""
    return _shortened(_escaped(_shortened(" ".join(text.split()), limit)), limit)


# Bots poll lists, whose lines seldom change.
@lru_cache(maxsize=2000)
def _escaped(line: str) -> str:
    if not line.isprintable():
        line = "".join(c for c in line if not unicodedata.category(c).startswith("C"))
    line = line.translate(_ALWAYS)
    for pattern, replacement in _IN_PLACE:
        line = pattern.sub(replacement, line)
    return line


def _shortened(line: str, limit: int) -> str:
    return line if len(line) <= limit else line[: limit - 1] + "…"


def escape_lines(lines: list[str], room: int) -> list[str]:
    """As many as fit in `room` characters, and then a line that counts the rest."""
    kept: list[str] = []
    room -= 50
    for line in map(escape_line, lines):
        room -= len(line) + 3
        if room < 0:
            return [*kept, f"… and {len(lines) - len(kept)} more, on the page in Refloat"]
        kept.append(line)
    return kept
