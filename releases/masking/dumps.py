"""Finds the objects that Helm and the API server print into their errors.

They are found by their shape, since they can hold values that no record knows any more.
"""

import re
from collections.abc import Iterator

from releases.masking.sensitive import Span, looks_plain, looks_secret

_STRING = r'"(?:[^"\\]|\\.)*(?:"|\\?\Z)'
_OPENING = re.compile(
    r'(?P<quoted>"(?:\[?\{|\[?map\[|&[\w.]*\{))'
    r'|(?P<escaped>\{\\+")'
    r'|(?P<braced>\{\s*"|&\{|(?<=[\w\]])\{(?!\})|(?<=interface \{\})\{)'
    r"|(?P<printed>\bmap\[(?!string\]|interface))",
)
_QUOTED = re.compile(_STRING, re.S)
_BRACE = re.compile(rf"{_STRING}|[{{}}]", re.S)
_VALUES = (
    # A unified diff of two specs.
    re.compile(r"\n(@@ -\d.*(?:\n(?! && )[-+ @\t].*)*)"),
    # The JSON parser of older servers quotes the bytes around a type error.
    re.compile(r"error found in #\d+ byte of (\.\.\.\|.*\|\.\.\.|.*)", re.S),
    re.compile(
        r"(?:\b(?:data|stringData)[.\[][^\s:]{0,260}|\.value): "
        rf"(?:(?:Invalid|Unsupported|Duplicate) value: |expected \w+, got )({_STRING}|[^\s:,]+)"
    ),
    re.compile(r"cannot unmarshal number ([-\d][^ ]*) into"),
    re.compile(r"(\[\d{1,3}(?: \d{1,3}){3,}\])"),
)
_UNSUPPORTED = re.compile(r"(\S*): Unsupported value: [\w.]*$")
_BASE64 = re.compile(r"[A-Za-z0-9+]{32,}[A-Za-z0-9+/]*={0,2}")


def dump_spans(text: str) -> Iterator[Span]:
    position = 0
    while opening := _OPENING.search(text, position):
        position = _end_of_dump(text, opening)
        if not _is_mistyped_choice(text, (opening.start(), position)):
            yield opening.start(), position
    for pattern in _VALUES:
        spans = (match.span(1) for match in pattern.finditer(text))
        yield from (span for span in spans if not _is_mistyped_choice(text, span))
    yield from base64_spans(text)


def base64_spans(text: str) -> Iterator[Span]:
    for match in _BASE64.finditer(text):
        if all(re.search(kind, match[0]) for kind in ("[a-z]", "[A-Z]", "[0-9]")):
            yield match.span()


def _is_mistyped_choice(text: str, span: Span) -> bool:
    """A field with a few allowed words holds no secret, and the wrong word is the whole cause."""
    start, end = span
    field = _UNSUPPORTED.search(text[max(start - 300, 0) : start])
    if not field or re.search(r"\b(?:data|stringData)[.\[]", field[1]):
        return False
    words = re.findall(r"[^\s{}():,\\\"*.]+", text[start:end])
    return len(words) <= 10 and all(looks_plain(it) and not looks_secret(it) for it in words)


def _end_of_dump(text: str, opening: re.Match[str]) -> int:
    """A dump that was cut short runs to the end of the text."""
    start = opening.start()
    if opening["quoted"]:
        string = _QUOTED.match(text, start)
        # Some messages put JSON in quotes without escaping it.
        if string and not text.startswith('"', opening.end()):
            return string.end()
    if opening["braced"] and opening["braced"] != "&{":
        depth = 0
        for token in _BRACE.finditer(text, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                return token.end()
        return len(text)
    # Go's %v quotes nothing, so a bracket may be part of a value: only the last one surely closes.
    opener, closer = "[]" if opening["printed"] else "{}"
    end = text.rfind(closer, start) + 1
    whole = end and text.count(opener, start, end) <= text.count(closer, start, end)
    return end if whole else len(text)
