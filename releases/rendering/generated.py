"""Keeps the stored text of what a chart makes afresh at each render, such as a password. Pure.

A text is generated where two renders of the same values differ. A `Pair` is those two texts.
"""

import re
from collections.abc import Mapping

Pair = tuple[str, str]

# A certificate or a key is one word: lines of two must never be mixed.
_PEM = r"-----BEGIN [^-]+-----[^-]+-----END [^-]+-----"
_WORD = re.compile(rf"({_PEM}|[\w+/=-]+)")
# For a generated text with punctuation, whose words cannot be counted.
_LINE = re.compile(rf"((?:{_PEM}|.)+)")
_SHORTEST = 5


def is_alike(old: Pair, new: Pair) -> bool:
    """Whether the words that are not generated are the same. Short ones can be by chance."""
    one, other = (
        {
            it
            for it in set(_WORD.findall(a)) & set(_WORD.findall(b))
            if len(it) > 2 or (it.isdecimal() and len(it) > 1)
        }
        for a, b in (old, new)
    )
    return one == other


class Generated:
    def __init__(self, one: Mapping[str, str], other: Mapping[str, str]) -> None:
        """For each of the two renders: the real texts that are already known, by fresh text."""
        self._real = dict(one), dict(other)

    def kept(self, stored: str, old: Pair, new: Pair) -> str | None:
        """The new text, with the stored one's generated words. None if it cannot be told."""
        for pattern in (_WORD, _LINE):
            parts, old_one, old_other, one, other = (
                pattern.split(it) for it in (stored, *old, *new)
            )
            if not (len(parts) == len(old_one) == len(old_other) and len(one) == len(other)):
                continue
            before = list(zip(parts, old_one, old_other, strict=True))
            real = [(part, (a, b)) for part, a, b in before if a != b]
            holes = {
                at: pair
                for at, pair in enumerate(zip(one, other, strict=True))
                if pair[0] != pair[1]
            }
            if len(real) != len(holes) or any(part != a for part, a, b in before if a == b):
                continue
            filled = list(zip(holes.items(), real, strict=True))
            if all(is_alike(was, now) for (_, now), (_, was) in filled):
                for (at, fresh), (part, _) in filled:
                    self.learn(fresh, part)
                    one[at] = part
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
