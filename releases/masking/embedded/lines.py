"""Finds secrets in text that need not parse: properties, scripts, arguments, SQL, URLs, logs.

Pure. Each rule reads a bounded amount of text around its match, so that no input makes it slow.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from releases.masking.embedded.structure import Secrecy
from releases.masking.sensitive import (
    ERROR_START,
    ERROR_TEXT,
    SECRET_STEMS,
    Span,
    has_secret_part,
    is_placeholder,
    looks_plain,
    looks_random,
    looks_secret,
)

Found = tuple[Span, Secrecy]


class Name(NamedTuple):
    text: str
    # What stands before it on its line.
    before: str
    end: int


_NAME_END = re.compile(rf"(?:{SECRET_STEMS})(?:\.?[\w-])*")
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_.-"
# Unlike `str.lower`, this never changes a text's length.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SEPARATOR = re.compile(
    r"""(?:\[\d+\]|\\?["']?\]?)[ \t]*(?::=|=>|[=!]==?(?= )|\?=|\|\|=|[:=])[ \t]*"""
)
# Whatever else a language puts between a name and a quoted value, as in define('NAME', 'X'),
# setName("X"), {name, <<"X">>} and `name: str = "X"`.
_TO_QUOTED = re.compile(
    r"""(?:\\?["'])?(?:[ \t]*[,(]\s{0,40}(?:<<)?|[)\]]{1,2}[ \t]*(?:\|\||\?\?|\?:|or|=)[ \t]*"""
    r"""|:? ?[A-Za-z]{3,8} = |[ \t]*(?:<-|->)[ \t]*)[bru@]?(?=\\?["'])"""
)
_SHELL_DEFAULT = re.compile(r":?[-=]([^}\n]*)\}|:?[?+]")
_NEXT_ITEM = re.compile(r"""["']?(?:,\s*|[ \t]*\r?\n[ \t]*- +|[ \t]+\\\r?\n\s*)(?!["']?--)""")
_TAG_START = re.compile(r"<(?:\w+:)?$")
_TAG_END = re.compile(r"(?: [^<>]{0,200})?(?<!/)>\s*(?:<!\[CDATA\[(.{1,4000}?)\]\]>|([^<]*[^<\s]))")
_SPACE = re.compile(r"[ \t]+(?=\S)")
_QUOTED = re.compile(
    r'''"""(.{1,20000}?)"""|\'\'\'(.{1,20000}?)\'\'\'|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\n]|'')*)'(?!')'''
    r"""|\\"((?:[^"\\\n]|\\[^"])+)\\\"""",
    re.S,
)
# A backslash at the end of a line continues it.
_LOGICAL_LINE = re.compile(r"(?:\\\r?\n|[^\r\n])*")
_UP_TO_NEXT_SETTING = re.compile(
    r"[^\r\n]*?(?=[;&, ] ?(?:--\w|[\w.-]{2,40}=(?!=))|, ?[\"']?[\w.-]{1,40}[\"']?:| \\\r?$|\r?$)",
    re.M,
)
# Outside such a list, a comma or a semicolon can be part of the password.
_IN_A_LIST = re.compile(r"[;&,?{(]")
_UP_TO_NEXT_SPACED_SETTING = re.compile(
    r"[^\r\n]*?(?=[;,]?  ?(?:--\w|[\w.-]{2,40}=(?!=))|, [\"']?[\w.-]{1,40}[\"']?:| \\\r?$|\r?$)",
    re.M,
)
_WORD = re.compile(r"""[^\s"']{1,4000}""")
_BLOCK_START = re.compile(r"[|>][-+\d]{0,2}[ \t]*(?:#.*)?\r?\n")
_PLAIN_LIST = re.compile(r"\[((?:\s*(?:\"[^\"\n]*\"|'[^'\n]*'),?)+)\s*\]")
_UNQUOTED_LIST = re.compile(r"""\[([^\[\]{}"':\n]{1,4000})\]""")
# A YAML list's items, or one indented word, below their key.
_ITEM_BELOW = re.compile(r"""\r?\n[ \t]*- +["']?([^\s"']+)(?<!:)["']?(?: +#.*| *)(?=\r?$)""", re.M)
_WORD_BELOW = re.compile(r"""\r?\n[ \t]+["']?(?![#{\[])([^\s"':]+)["']?(?=\r?$)""", re.M)
_LAST_WORD = re.compile(r"\S{1,4000}(?=[ \t]*\r?$)", re.M)
# These take an address or a switch in nginx and Apache. With "=" or ":", they can be passwords.
_DIRECTIVE = re.compile(r"(?:proxy|\w*cgi|uwsgi|grpc|memcached)_?pass|server_?tokens", re.I)
# In Helm's "cannot patch … with kind Secret: …", what follows the kind is no secret.
_KIND = ('" with kind ', ", Kind=", "be handled as a ")
_PROSE = re.compile(
    r"(?:is|was|has|not|must|for|and|or|to|in|of|from|with|expired|required|missing|invalid|empty"
    r"|mismatch|changed|updated|created|refreshed|accepted|rejected|incorrect|authentication)\b"
)
_ENGLISH_WORD = re.compile(r"(?:pass\w*|secret|token|credential|authorization|salt|pin)s?", re.I)

# Each with a lower-case text that must occur, which is much quicker to look for.
_SHAPES = (
    ("://", re.compile(r"://[^\s/:@]{0,200}:([^\s/]{1,500})@")),
    # A password with a "/" that nobody escaped.
    ("://", re.compile(r"://[\w.-]{0,200}:(?!\d+/)([\w+]{0,100}/[\w+/]{0,100}=*)@")),
    # The Go MySQL driver's and Oracle's connection strings.
    ("@", re.compile(r"(?<=\w):(?!//)([^\s\x22]{1,200}?)@(?:(?:tcp|unix|cloudsql)[46]?\(|\(|/\w)")),
    ("jdbc:oracle", re.compile(r"jdbc:oracle:\w+:\w+/([^\s@]{1,200})@")),
    # A chat webhook's path is its credential.
    (
        "hooks",
        re.compile(r"://(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    ),
    ("webhookb2", re.compile(r"/webhookb2/([\w@/-]+)")),
    ("bearer ", re.compile(r"\bBearer ([\w.~+/=-]{8,})")),
    (
        "private key",
        re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*((?:[^-]|-(?!----))+)"),
    ),
    ("identified ", re.compile(r"""(?i)\bIDENTIFIED (?:WITH \w+ )?BY ["']?([^\s"';]+)""")),
    ("identified ", re.compile(r"(?i)\bIDENTIFIED (?:WITH \w+ )?BY\s+'((?:[^'\n]|'')+)'")),
    ("password", re.compile(r"(?i)\bPASSWORD(?: FOR \S+ ?= ?| E|\r?\n *)'((?:[^'\n]|'')+)'")),
    ("authorization", re.compile(r"""\bAuthorization +["']?(?:Basic|Bearer) ([^\s"']+)""")),
    # A Redis ACL.
    (" >", re.compile(r"(?m)^user \S+ (?:\S+ ){0,20}?>(\S+)")),
    ("api.telegram.org", re.compile(r"api\.telegram\.org/bot\d+:([\w-]+)")),
    ("mysql", re.compile(r"""\bmysql\w* [^\n|;]{0,200}?(?<= )-p["']?([^\s"']+)""")),
    ("redis-cli", re.compile(r"""\bredis-cli [^\n|;]{0,200}?(?<= )-a ["']?([^\s"']+)""")),
    ("curl", re.compile(r"""(?<=\s)(?:-u|--user)[ =]["']?[\w.@-]{1,80}:([^\s"']+)""")),
    ("auth", re.compile(r"\b(?:stats auth \w+:|(?i:cloud_auth) +\w+:|auth-pass \S+ )(\S+)")),
    ("password", re.compile(r"\b(?:login|user) \S+ password (\S+)(?=\r?$| groups| account)", re.M)),
    # A password's hash, as in an htpasswd file.
    ("$", re.compile(r"(\$(?:2[aby]|apr1|argon2\w*|[156])\$[\w./$+=,]{20,})")),
)
_HOOK_PATH = re.compile(r"://[^\s/]{1,250}(?:/[\w.-]+){0,4}?/hooks/([\w/-]+)")
# These are secrets only where they look random.
_IF_RANDOM = (
    ("://", re.compile(r"://([\w-]{16,})@")),
    ("/hooks", re.compile(r"/hooks\\?/([A-Za-z0-9]{16,}(?:\\?/[\w-]+)*)")),
    ("webhook", re.compile(r"/webhooks?/([\w/-]{12,})")),
    ("basic ", re.compile(r"\bBasic ([\w+/]{8,}=*)")),
    ("sig", re.compile(r"(?i)[?&;](?:sig|signature)=([\w%-]{12,})")),
    ("key", re.compile(r"""(?i)(?<!public)(?<!public[-_])key["']? ?[:=] ?["']?([\w+/-]{20,}=*)""")),
    ("auth", re.compile(r"""(?i)auth["']? ?[:=] ?["']?([\w+/-]{8,}=*)""")),
)


def secret_names(text: str) -> list[Name]:
    names = []
    for match in _NAME_END.finditer(text.translate(_LOWER)):
        line = text[max(match.start() - 200, 0) : match.start()].rpartition("\n")[2]
        before = line.rstrip(_NAME_CHARACTERS)
        name = text[match.start() - len(line) + len(before) : match.end()]
        if before.endswith(_KIND):
            continue
        if looks_secret(name) or has_secret_part(name):
            names.append(Name(name, before, match.end()))
        elif _is_second_word(before, name) and (separator := _SEPARATOR.match(text, match.end())):
            rest, _, first = before[:-1].rpartition(" ")
            # In "cannot load private key: open /tls", the two words only end a part of a sentence.
            if not rest.strip(" \t-#") or _LAST_WORD.match(text, separator.end()):
                name, before = first + name, rest
            names.append(Name(name, before, match.end()))
    return names


def _is_second_word(before: str, name: str) -> bool:
    """As "Key" is in "API Key"."""
    return before.endswith(" ") and looks_secret(before[:-1] + name)


def by_shape(text: str) -> Iterator[Found]:
    lower = text.lower()
    for needed, pattern in _SHAPES:
        for match in pattern.finditer(text) if needed in lower else ():
            if not is_placeholder(match[1]):
                yield match.span(1), Secrecy.CERTAIN
    for match in _HOOK_PATH.finditer(text) if "/hooks/" in text else ():
        yield match.span(1), Secrecy.LIKELY
    for needed, pattern in _IF_RANDOM:
        for match in pattern.finditer(text) if needed in lower else ():
            if not looks_plain(match[1]):
                yield match.span(1), Secrecy.LIKELY


def by_name(text: str, names: list[Name]) -> Iterator[Found]:
    """The values that follow a secret-looking name."""
    position = 0
    for name, before, at in names:
        if at <= position:
            continue
        for (start, end), secrecy in _values(text, at, name, before):
            value = text[start:end]
            if value and not is_placeholder(value) and not is_placeholder(value.rstrip(";,}")):
                yield (start, end), secrecy
                position = max(position, end)


def _values(text: str, at: int, name: str, before: str) -> Iterator[Found]:
    tag = _TAG_END.match(text, at) if _TAG_START.search(before) else None
    if before.endswith("${") and (default := _SHELL_DEFAULT.match(text, at - name.endswith("-"))):
        if default[1] and (looks_secret(name.rstrip("-")) or looks_random(default[1])):
            yield default.span(1), Secrecy.LIKELY
    elif not name.startswith("-") and (span := _quoted_after(text, at, name, before)):
        yield span, Secrecy.LIKELY
    elif not looks_secret(name):
        separator = _SEPARATOR.match(text, at)
        word = _word(text, separator.end()) if separator else tag and tag.span(tag.lastindex or 0)
        if word and looks_random(text[word[0] : word[1]]):
            yield word, Secrecy.LIKELY
    elif tag:
        yield tag.span(tag.lastindex or 0), Secrecy.CERTAIN
    elif separator := _SEPARATOR.match(text, at):
        in_sentence = separator[0] == ": " and before.strip(" \t-#")
        if not (in_sentence and ERROR_START.match(text, separator.end())):
            yield from _assigned(text, separator.end(), before, is_flag=name.startswith("-"))
    elif name.startswith("-") and (gap := _NEXT_ITEM.match(text, at) or _SPACE.match(text, at)):
        if not text.startswith("-", gap.end()) and (word := _word(text, gap.end())):
            yield word, Secrecy.CERTAIN
    elif (gap := _SPACE.match(text, at)) and (
        span := _after_a_space(text, gap.end(), name, before)
    ):
        yield span, Secrecy.LIKELY


def _quoted_after(text: str, at: int, name: str, before: str) -> Span | None:
    gap = _TO_QUOTED.match(text, at)
    if not (quoted := gap and _QUOTED.match(text, gap.end())):
        return None
    value = quoted[quoted.lastindex or 0]
    if looks_random(value) and not looks_secret(value):
        return quoted.span(quoted.lastindex or 0)
    # In a list of names, in a mapping and in a sentence, what comes next is no value of this one.
    opener = re.search(r"[(\[{][^()\[\]{}]*$", before)
    is_in_a_list = "," in text[at : quoted.start()] and not (opener and opener[0][0] in "({")
    is_value_itself = re.search(r"""[:=]\s*["']?$""", before) and "," in text[at : quoted.start()]
    is_key = text.startswith(":", quoted.end())
    if is_in_a_list or is_value_itself or is_key or looks_secret(value) or not looks_secret(name):
        return None
    return quoted.span(quoted.lastindex or 0)


def _assigned(text: str, at: int, before: str, *, is_flag: bool) -> Iterator[Found]:
    if ERROR_TEXT.match(text, at):
        return
    if quoted := _QUOTED.match(text, at):
        yield quoted.span(quoted.lastindex or 0), Secrecy.CERTAIN
    elif block := _BLOCK_START.match(text, at):
        yield _indented(text, block.end(), len(before)), Secrecy.CERTAIN
    elif items := _PLAIN_LIST.match(text, at):
        for item in _QUOTED.finditer(text, *items.span(1)):
            yield item.span(item.lastindex or 0), Secrecy.LIKELY
    elif items := _UNQUOTED_LIST.match(text, at):
        yield items.span(1), Secrecy.LIKELY
    elif text.startswith(("\r", "\n"), at):
        yield from ((span, Secrecy.LIKELY) for span in _below(text, at))
    elif text[at : at + 1] not in "{[":
        # A line that starts with the name holds one setting, and its value may hold anything.
        alone = not is_flag and not before.strip()
        rest = _UP_TO_NEXT_SETTING if _IN_A_LIST.search(before) else _UP_TO_NEXT_SPACED_SETTING
        value = (_LOGICAL_LINE if alone else rest).match(text, at)
        end = at + len(value[0].rstrip()) if value else len(text)
        if not is_placeholder(text[at:end].partition(" #")[0]):
            yield (at, end), Secrecy.CERTAIN


def _below(text: str, at: int) -> Iterator[Span]:
    """For YAML that does not parse, such as a template."""
    if word := _WORD_BELOW.match(text, at):
        yield word.span(1)
    while item := _ITEM_BELOW.match(text, at):
        yield item.span(1)
        at = item.end()


def _after_a_space(text: str, at: int, name: str, before: str) -> Span | None:
    """`requirepass X` is a setting, and "the password is wrong" a sentence."""
    word, is_quoted = _word(text, at), text[at] in "\"'"
    is_error = ERROR_TEXT.match(text, at) or ERROR_START.match(text, at)
    if word is None or text[at] in "{[(<" or is_error:
        return None
    value = text[word[0] : word[1]]
    if _DIRECTIVE.fullmatch(name) or (not is_quoted and _PROSE.fullmatch(value)):
        return None
    is_english = _ENGLISH_WORD.fullmatch(name)
    # In messages about Kubernetes, what follows "secret" is a Secret's name.
    if not before.strip() and not (name.lower().startswith("secret") and is_english and is_quoted):
        line = _LOGICAL_LINE.match(text, at, at + 20_000)
        rest = line[0].rstrip() if line else ""
        if is_quoted or rest.partition(" #")[0].rstrip() == value:
            return word
        if not is_english or not rest[0].islower():
            return at, at + len(rest)
    if name.lower().endswith(("secret", "secrets")) and name.isalpha():
        # As in BIND's `secret "X";`.
        return word if name == "secret" and text.startswith('";', word[1]) else None
    # As in `Header X-Api-Key X`.
    if "-" in name and not is_quoted and _LAST_WORD.match(text, at):
        return word
    if is_quoted:
        return None if is_english and name.lower() == "token" and len(value) < 8 else word
    is_random = looks_random(value.rstrip("!?)"))
    return word if is_random or name.lower() in ("requirepass", "masterauth") else None


def _word(text: str, at: int) -> Span | None:
    match = _QUOTED.match(text, at) or _WORD.match(text, at)
    return match.span(match.lastindex or 0) if match else None


def _indented(text: str, at: int, indent: int) -> Span:
    """The lines of a YAML block scalar, in a file that may not parse."""
    lines = re.compile(rf"(?:[ \t]{{{indent + 1},}}\S.*\n?|[ \t]*\r?\n)*").match(text, at)
    block = lines[0] if lines else ""
    return at + len(block) - len(block.lstrip()), at + len(block.rstrip())
