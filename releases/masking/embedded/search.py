"""Where the secrets are inside one string: a config file, a script, an argument or a log. Pure."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from releases.masking.embedded.commands import flag_spans
from releases.masking.embedded.formats import Node, trees_of
from releases.masking.embedded.generated import generated_spans
from releases.masking.embedded.lines import Found, by_name, by_shape, secret_names
from releases.masking.embedded.structure import Secrecy, scalars_of
from releases.masking.embedded.tokens import token_spans
from releases.masking.sensitive import Span

# A file in a file in a file.
_MAX_NESTING = 3
# Each value that its parser did not place costs a search of the whole text.
_MAX_SEARCHES = 500
_SHORT = 20
_MAY_EMBED = re.compile(r"[\s:=<$]")
_YAML_SYNTAX = re.compile(r"""(?:[&!]\S*\s+)*(?:[|>][^\n]*\n\s*|(["']))?""")


def embedded_spans(text: str) -> list[Span]:
    return [span for span, _ in embedded_secrets(text)]


def embedded_secrets(text: str) -> tuple[Found, ...]:
    """The spans may overlap."""
    if len(text) < _SHORT and not _MAY_EMBED.search(text):
        return ()
    return _search_large(text) if len(text) > 1000 else _search_small(text)


def doubtful_secrets(text: str, before: str) -> tuple[Found, ...]:
    """What is hidden in a command or a config file unless it is known to be harmless.

    `before` is what leads up to the text: a command's earlier words, or a key.
    """
    whole = before + text
    found = _doubtful_large(whole) if len(whole) > 1000 else _doubtful_small(whole)
    shift = len(before)
    return tuple(((max(a - shift, 0), b - shift), how) for (a, b), how in found if b > shift)


def split_at(text: str, spans: Iterable[Span]) -> list[str]:
    """The parts outside the spans and those inside, in turn, starting and ending outside."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    edges = [0, *(edge for span in merged for edge in span), len(text)]
    return [text[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


def _search(text: str, nesting: int = 0) -> tuple[Found, ...]:
    found = [*by_shape(text), *((span, Secrecy.CERTAIN) for span in token_spans(text))]
    names = secret_names(text)
    found += by_name(text, names)
    if nesting < _MAX_NESTING and names:
        found += _by_structure(text, nesting)
    return tuple(found)


# A comparison meets each text several times: in each revision, live, and in the dry-run's answer.
_search_small = lru_cache(maxsize=2048)(_search)
_search_large = lru_cache(maxsize=32)(_search)


def _doubtful(text: str) -> tuple[Found, ...]:
    return (*flag_spans(text), *((span, Secrecy.DOUBTFUL) for span in generated_spans(text)))


_doubtful_small = lru_cache(maxsize=2048)(_doubtful)
_doubtful_large = lru_cache(maxsize=32)(_doubtful)


def _by_structure(text: str, nesting: int) -> Iterator[Found]:
    searches = 0
    for tree in trees_of(text):
        for node, secrecy in scalars_of(tree):
            if secrecy:
                values = [(node.text, secrecy)]
            elif "\n" in node.text.strip() or node.text.startswith(("{", "[", "<")):
                # A text that parses as one scalar would only be searched again.
                inner = _search(node.text, nesting + 1) if node.key else ()
                values = [(node.text[start:end], how) for (start, end), how in inner]
            else:
                continue
            for value, how in dict(values).items():
                if node.span and secrecy:
                    yield _without_syntax(text, node.span), how
                elif (searches := searches + 1) > _MAX_SEARCHES:
                    yield (0, len(text)), Secrecy.LIKELY
                    return
                else:
                    yield from _located(text, node, value, how)


def _without_syntax(text: str, span: Span) -> Span:
    """A YAML scalar less its anchor, tag, quotes or block header."""
    syntax = _YAML_SYNTAX.match(text, *span)
    start, end = syntax.end() if syntax else span[0], span[1] - bool(syntax and syntax[1])
    return start, start + len(text[start:end].rstrip())


def _located(text: str, node: Node, value: str, secrecy: Secrecy) -> Iterator[Found]:
    """Each line of a value, by search. If one is not found, all around it is hidden."""
    start, end = node.span or (0, len(text))
    for line in filter(None, map(str.strip, value.splitlines())):
        quoted = (json.dumps(line, ensure_ascii=each)[1:-1] for each in (True, False))
        escaped = (html.escape(line, quote=each) for each in (True, False))
        spellings = "|".join(map(re.escape, sorted({line, *quoted, *escaped}, key=len)[::-1]))
        pattern = re.compile(rf"(?:(?<!\w)|(?<=\\[nt]))(?:{spellings})(?!\w)")
        spans = [match.span() for match in pattern.finditer(text, start, end)]
        yield from ((span, secrecy) for span in spans)
        if not spans:
            yield (start, end), Secrecy.LIKELY
