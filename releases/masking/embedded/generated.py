"""Finds what looks generated in a command or a config file, whatever stands beside it. Pure.

People build names from words, numbers and short abbreviations. A generator changes between
letters, digits and cases far more often, or strings together letters that nobody can pronounce.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from releases.masking.sensitive import Span, looks_plain, looks_secret

SHORTEST = 8

_WORD = re.compile(rf"""[^\s"'`,;:=<>()\[\]{{}}|\\]{{{SHORTEST},}}=*""")
# These join the words of a name or a path.
_PART = re.compile(r"[^-_./]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^A-Za-z\d]+")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]{12,}|\d{21,}", re.I)
_VOWEL = re.compile(r"[aeiouy]", re.I)
# Pairs of letters that English and its abbreviations all but never have.
_ODD_PAIR = re.compile(
    r"(?=(q[^ulsp]|[bcdfghjklpvwxz]q|j[^aeiousdvmwn]|[cfghkmpqvwxz]j|[bcfgjkpqvwx]z|z[bcfgjmpqrvwx]"
    r"|[bcdfghjkqvwz]x|x[bdgjkqrvwz]|v[bdfgjkqtwxz]|w[bcgjmpqvxz]|[fhjkqwz]v|[fgjqvxz]k|uu|yy|iy|iw))"
)
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{7}")
# A variable, a date's format, or text that is not ASCII.
_SYNTAX = re.compile(r"^\$[A-Z_a-z]+$|^\+?(?:%[-+]?[A-Za-z][-_./TZ]?)+[a-z]?$|[^\x21-\x7e]")
# What follows one of these names identifies something, and opens nothing.
_IDENTIFIER = re.compile(
    r"(?:sha\d*|md5|digest|checksum|commit|revision|ref|version|tag|image|fingerprint|thumbprint"
    r"|(?<![a-z])(?:gu|uu|u)?ids?|(?-i:(?<=[a-z])(?:I[dD]|Uu?id|UU?ID))|name|namespace|host|cipher\w*"
    r"|public[-_]?key|pubkey|ssh-(?:rsa|ed25519|dss)|nistp\d+|-XX|colou?rs?)"
    r"""["']?[ \t]*[:=, ][ \t]*["']?$""",
    re.I,
)
_HOST = re.compile(r"[a-z][a-z\d]*(?:[-./][a-z\d]*)+")
_PATH = re.compile(r"(?:\.?/[a-z\d_-]+|//[a-z\d.-]+)/")
_SEGMENT = re.compile(r"[^/?&]+")
# What Kubernetes and Helm add to a name to make it unique.
_NAME_WITH_SUFFIX = re.compile(r"(?:[a-z]{2,}-)+[\da-f]{8,10}(?:-[a-z\d]{5})?")
_NAME_BEFORE = re.compile(r"[\w.-]+(?=\W*$)")
_PUBLIC_PEM = re.compile(
    r"-----BEGIN (?:[A-Z0-9 ]*(?:CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL))[A-Z ]*-----[^-]*"
)


def generated_spans(text: str) -> Iterator[Span]:
    text = _PUBLIC_PEM.sub(lambda public: " " * len(public[0]), text)
    for match in _WORD.finditer(text):
        word = match[0].lstrip("-")
        start, word = match.end() - len(word), word.rstrip(".")
        if not looks_generated(word) or _is_identifier(text[max(start - 60, 0) : start]):
            continue
        user, _, host = word.rpartition("@")
        if user and _HOST.fullmatch(host) and looks_plain(host):
            yield start, start + len(user)
        # The rest of a path or an address stays readable. Elsewhere a slash may be base64's.
        elif _PATH.match(word):
            parts = (each for each in _SEGMENT.finditer(word) if looks_generated(each[0]))
            yield from ((start + each.start(), start + each.end()) for each in parts)
        else:
            yield start, start + len(word)


def looks_generated(word: str) -> bool:
    """A long one is judged in slices, or the cache would keep whole files."""
    return any(_looks_generated(word[at : at + 200]) for at in range(0, min(len(word), 2000), 200))


def _is_identifier(before: str) -> bool:
    if not _IDENTIFIER.search(before):
        return False
    name = _NAME_BEFORE.search(before)
    # Vault's secret_id is a password.
    return not (name and looks_secret(re.sub(r"(?i)[-_.]?(?:gu|uu|u)?id$", "", name[0])))


@lru_cache(maxsize=8192)
def _looks_generated(word: str) -> bool:
    word = word.rstrip("=")
    if _UUID.search(word):
        return True
    if _SYNTAX.search(word) or _NAME_WITH_SUFFIX.fullmatch(word):
        return False
    parts = _PART.findall(word)
    # A generator may have put in the very characters that join words.
    return any(map(_is_generated, parts)) or (
        len(word) >= 12 and _is_scrambled("".join(parts), 1.7)
    )


def _is_generated(part: str) -> bool:
    if len(part) < SHORTEST:
        return False
    return bool(_HEX.fullmatch(part)) or _is_scrambled(part, 2.6) or _is_unpronounceable(part)


def _is_scrambled(text: str, longest_mean: float) -> bool:
    """Many short pieces, and few of its characters in words."""
    pieces = [each for each in _PIECE.findall(text) if each.isalnum()]
    kinds = sum(bool(re.search(kind, text)) for kind in ("[a-z]", "[A-Z]", r"\d"))
    size, in_words = sum(map(len, pieces)), sum(len(each) for each in pieces if _is_word(each))
    if len(pieces) < 4 or kinds < 2 or size < SHORTEST - 2:
        return False
    is_short = size / len(pieces) <= longest_mean
    # In a long one, a few pieces read like words by chance.
    if len(pieces) >= 7 and size / len(pieces) <= longest_mean * 1.2:
        return True
    return in_words <= size * (0.62 if is_short else 0.45 if longest_mean > 2 else -1)


def _is_word(piece: str) -> bool:
    if piece.isdigit():
        return len(piece) >= 4
    return len(piece) >= 3 and bool(_VOWEL.search(piece)) and not _ODD_PAIR.search(piece.lower())


def _is_unpronounceable(part: str) -> bool:
    pieces = [each.lower() for each in _PIECE.findall(part) if each.isalpha()]
    odd = sum(len(_ODD_PAIR.findall(each)) + bool(_CONSONANTS.search(each)) for each in pieces)
    return odd >= 2 and odd * 20 >= len(part)
