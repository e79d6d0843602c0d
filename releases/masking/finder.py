"""Finds many strings in a text in one pass, so that the cost does not grow with their number."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator

import ahocorasick

from releases.masking.sensitive import Span

# Only this much of each string is indexed, since a secret can be a megabyte long.
_INDEXED = 48


class Finder:
    def __init__(self, values: Iterable[str]) -> None:
        by_start: dict[str, list[str]] = defaultdict(list)
        for value in filter(None, values):
            by_start[value[:_INDEXED]].append(value)
        self._index = ahocorasick.Automaton()
        for start, alike in by_start.items():
            self._index.add_word(start, (len(start), alike))
        self._index.make_automaton()
        self._left_out: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return len(self._index) > 0

    def spans(self, text: str) -> Iterator[Span]:
        """Every occurrence, overlapping ones too."""
        return ((start, start + len(value)) for start, value in self._occurrences(text))

    def found_in(self, text: str) -> set[str]:
        return {value for _, value in self._occurrences(text)}

    def less(self, text: str) -> "Finder":
        """Without the strings that `text` holds."""
        fewer = copy.copy(self)
        fewer._left_out = self._left_out | self.found_in(text)
        return fewer

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        for last, (length, alike) in self._index.iter(text) if self else ():
            start = last + 1 - length
            for value in alike:
                if text.startswith(value, start) and value not in self._left_out:
                    yield start, value
