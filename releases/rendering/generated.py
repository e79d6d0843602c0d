"""Keeps the stored text of what a chart makes afresh at each render, such as a password. Pure.

A text is generated where two renders of the same values differ. A `Pair` is those two texts.
"""

import re
from collections.abc import Mapping

Pair = tuple[str, str]

# A certificate or a key is one word: lines of two must never be mixed.
_WORD = re.compile(r"(-----BEGIN [^-]+-----[^-]+-----END [^-]+-----|[\w+/=-]+)")
_SHORTEST = 5


class Generated:
    def __init__(self, one: Mapping[str, str], other: Mapping[str, str]) -> None:
        """For each of the two renders: the real texts that are already known, by fresh text."""
        self._real = dict(one), dict(other)

    def kept(self, stored: str, old: Pair, new: Pair) -> str | None:
        """The new text, with the stored one's generated words. None if it cannot be told."""
        words, old_one, old_other, one, other = (_WORD.split(it) for it in (stored, *old, *new))
        if len(words) == len(old_one) == len(old_other) and len(one) == len(other):
            before = list(zip(words, old_one, old_other, strict=True))
            real = [word for word, a, b in before if a != b]
            holes = [at for at, (a, b) in enumerate(zip(one, other, strict=True)) if a != b]
            if len(real) == len(holes) and all(word == a for word, a, b in before if a == b):
                for at, word in zip(holes, real, strict=True):
                    self.learn((one[at], other[at]), word)
                    one[at] = word
                return "".join(one)
        return self.known(new)

    def learn(self, fresh: Pair, real: str) -> None:
        for known, text in zip(self._real, fresh, strict=True):
            if len(text) >= _SHORTEST:
                known.setdefault(text, real)

    def known(self, new: Pair) -> str | None:
        """The text, if all that is generated in it has a stored value elsewhere."""
        one, other = self.replaced(new[0], 0), self.replaced(new[1], 1)
        return one if one == other else None

    def replaced(self, text: str, render: int) -> str:
        for fresh in sorted(self._real[render], key=len, reverse=True):
            text = text.replace(fresh, self._real[render][fresh])
        return text
