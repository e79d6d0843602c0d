"""Finds what follows a flag that programs use for a password, such as -p. Pure.

Nothing but the program says what its -p means. So the value is hidden, unless the program or the
value is known to be harmless.
"""

import re
from collections.abc import Iterator

from releases.masking.embedded.generated import looks_generated
from releases.masking.embedded.structure import Secrecy
from releases.masking.sensitive import Span, is_placeholder, looks_plain

# Each costs a look at its command. A text with more is no script, and has them all hidden.
_MOST_FLAGS = 2000
_VALUE = r"""(?:"([^"\n]{1,500})"|'([^'\n]{1,500})'|([^\s"'`]{1,500}))"""
# Also between the items of a list in JSON or YAML.
_GAP = r"""(?:["']?, *|["']?[ \t]*\r?\n[ \t]*- +|[ \t]+\\\r?\n\s*|[ \t]+|=)"""
_START = r"""(?<![^\s"'\[(,])"""
_FLAG = re.compile(rf"{_START}(-[pPaw]|--?auth|--?creds?){_GAP}{_VALUE}")
_ATTACHED = re.compile(rf"{_START}-[pPa](?![ =]){_VALUE}")
_USER_AND_PASSWORD = re.compile(
    rf"""{_START}(?:-[uU]|--(?:proxy-)?user){_GAP}?["']?[\w.@-]{{1,80}}[:%]([^\s"'`]{{1,500}})"""
)
# These take a password as their last plain argument.
_POSITIONAL = re.compile(
    r"\b(?:(?:add_user|change_password|authenticate_user)(?: --)? \S+"
    r"|(?:^|redis-cli [^\n|;]{0,200}?)AUTH(?: default)?"
    r"|htpasswd -\w*b\w*(?: \S*[./]\S*)? \S+|mc (?:alias set|config host add) \S+ \S+ \S+"
    rf"""|mysqladmin [^\n|;]{{0,200}}?password) {_VALUE}(?= *(?:$|[|&;>"')]|\w+$))""",
    re.M,
)
# Redis's command, written into a pipe to its port.
_PIPED_AUTH = re.compile(
    r"""(?:echo|printf) [^\n|;]{0,200}?(?<!\w)AUTH(?: default)? ([^\s"'`\\|]{1,500})"""
    r"(?=[^\n|;]{0,200}\| *(?:nc|ncat|netcat|socat|telnet|openssl|\w+-cli)\b)"
)
_IN_CODE = re.compile(
    r"""\b(?:auth|authenticate|login)\( *["'][^"'\n]{1,80}["'] *, *["']([^"'\n]{1,500})"""
    r"""|echo ["']?[\w.-]{1,80}:([^\s"'|]{1,500})["']? *\| *chpasswd"""
    # In JAAS, each user's password.
    r"""|\buser_(?!name\b|id\b)\w{1,80}="([^"\n]{1,500})"(?=\s{0,80}(?:;|user_))"""
)
_QUOTED_ARGUMENT = re.compile(r"""(?<=\s)(?:"[^"\n]*"|'[^'\n]*')(?=\s|$)""")
_COMMAND_START = re.compile(r"(?<!\\)\n|[;|&`]|\$\(")
_HARMLESS_PROGRAM = re.compile(
    r"(?:^|[(\[{:!]|\b(?:if|then|else|elif|do|while|until|exec|sudo|time|busybox|RUN) "
    r"|-e?c[\"',]* )"
    r"[\s#\"'-]*(?:/[\w/]*/)?(?:\[\[?|test|mkdir|cp|mv|ls|ln|rm|tee|[ef]?grep|find|ps|kill|pkill|pgrep|wait"
    r"|read|declare|local|readonly|export|set|type|nc|netstat|ss|sysctl|iptables|ip6tables"
    r"|base64|wc|tr|sed|awk|tar|rsync|chown|chmod|df|du|uname|hostname|date|diff|mktemp|install"
    r"|kubectl|git|ssh|scp|ping|curl|wget|xargs|nsenter|usermod|pg_isready|psql|pg_ctl|pg_basebackup"
    r"|pg_dump|pg_restore)(?=[\s,\"']|$)"
)
# Their -p is a password even if it is a number or a plain word, and may touch its value.
_TAKES_A_PASSWORD = re.compile(r"mysql|maria|mongo|sshpass|cqlsh|ldap|sqlcmd|login|cypher|\b7z")
_NEVER_A_PORT = {
    "-p": ("sshpass", "mongo", "cqlsh", "login", "cypher"),
    "-P": ("sqlcmd",),
    "-w": ("ldap",),
}
_RUNS_ANOTHER = re.compile(rf" -- |-cli |[ \"'](?:{_TAKES_A_PASSWORD.pattern})\w* ")
_NO_VALUE = re.compile(r"\$[a-z_]+$|\$\(|%\{|\[hidden")
_NUMBER = re.compile(r"[\d.:,]+[smh]?[;)]*")


def flag_spans(text: str) -> Iterator[tuple[Span, Secrecy]]:
    flags = list(_FLAG.finditer(text))
    if len(flags) > _MOST_FLAGS:
        yield from ((match.span(match.lastindex or 0), Secrecy.DOUBTFUL) for match in flags)
        flags = []
    for match in flags:
        span, command = match.span(match.lastindex or 0), _command_before(text, match.start())
        value = text[span[0] : span[1]]
        is_port = _NUMBER.fullmatch(value) and not _is_numeric_password(match[1], command, value)
        if command.strip() and not (is_port or _is_harmless(command, value)):
            yield span, Secrecy.LIKELY
    for match in _ATTACHED.finditer(text):
        span, command = match.span(match.lastindex or 0), _command_before(text, match.start())
        value = text[span[0] : span[1]]
        # Otherwise it is a long flag with one dash, such as -port.
        is_value = match[0][1] == "p" and _TAKES_A_PASSWORD.search(command)
        if (is_value or looks_generated(value)) and not _is_harmless(command, value):
            yield span, Secrecy.LIKELY
    for pattern in (_USER_AND_PASSWORD, _POSITIONAL, _PIPED_AUTH, _IN_CODE):
        for match in pattern.finditer(text):
            value = match[match.lastindex or 0]
            is_group = pattern is _USER_AND_PASSWORD and value.isdigit() and len(value) < 6
            if not (
                is_placeholder(value) or is_group or value.startswith("<") or _NO_VALUE.match(value)
            ):
                yield match.span(match.lastindex or 0), Secrecy.LIKELY


def _command_before(text: str, at: int) -> str:
    before = text[max(at - 400, 0) : at]
    before = _QUOTED_ARGUMENT.sub(lambda match: re.sub(r"[;|&]", " ", match[0]), before)
    # The items of a YAML list are one command.
    return _COMMAND_START.split(re.sub(r"\r?\n[ \t]*- ", " ", before))[-1]


def _is_numeric_password(flag: str, command: str, value: str) -> bool:
    if flag == "-a":
        return value.isdigit()
    programs = _NEVER_A_PORT.get(flag, ())
    return value.isdigit() and (len(value) > 5 or any(each in command for each in programs))


def _is_harmless(command: str, value: str) -> bool:
    if is_placeholder(value) or is_placeholder(value.rstrip(";),")) or _NO_VALUE.match(value):
        return True
    if re.match(r"--?[A-Za-z][\w-]*(?:=|$)|[|&;<>\\]", value) and looks_plain(value.strip("|<>\\")):
        return True
    programs = list(_HARMLESS_PROGRAM.finditer(command))
    # As in `kubectl exec db -- mysql -pX`.
    rest = command[programs[-1].end() :] if programs else ""
    return bool(programs) and not _RUNS_ANOTHER.search(rest)
