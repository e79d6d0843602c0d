"""Which names suggest a secret, and which values look like an ordinary setting. Pure."""

import errno
import os
import re
from functools import lru_cache

# Start and end of a span of text.
Span = tuple[int, int]

_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase|code)?|(?<![a-z])(?:pwd|pin|pw|psk)|(?:bind|root|admin|db|user)pwd?"
    r"|secret|token|credential|dsn|salt|masterauth"
    r"|(?:api|app|access|private|secret|signing|encryption|license|master|auth|tls|account|routing"
    r"|service|integration|shared|session|hmac|client|ssh|jwt|write|unseal|subscription)[-_.]?key"
    r"|(?:slack[-_]?api|webhook)[-_]?url|erlang[-_]?cookie"
    r"|authorization|connection[-_]?string)s?(?:[-_.]?(?:base|base64|b64|hash|value|data|txt))?"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}$", re.I)
# Each secret word holds one of these, which are far quicker to search a large file for.
SECRET_STEMS = "pass|pw|pin|psk|secret|token|credential|dsn|salt|auth|key|url|cookie|string"
# Also in camelCase. The "min" in admin_tokens and minio_tokens is no word.
_WORD_EDGE = r"(?:(?<![a-z])|(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"
_NOT_A_SECRET_NAME = re.compile(
    r"(?:existing|pull)\w*secret|secret[-_]?(?:name|ref)"
    rf"|{_WORD_EDGE}(?:max|min|num)(?:{_WORD_EDGE}[\w-]*)?tokens$"
    rf"|{_WORD_EDGE}(?:by|com|sur|over|under|multi)pass$",
    re.I,
)
_SECRET_PART = re.compile(r"passw(?:or)?d|secret|token|api[-_.]?key", re.I)
# Anywhere in a name. Too loose to hide a field by itself, but a reason not to show a doubtful one.
_SECRET_HINT = re.compile(
    r"pass|pwd|secret|token|cred|key|auth|salt|pepper|seed|cookie|private|licen[sc]e|sign|hash|dsn"
    r"|(?<![a-z])(?:pin|pw|psk|otp|code)",
    re.I,
)
# The end of a name whose value says something about a secret, or where to find it.
_DESCRIBES = re.compile(
    r"(?:name|namespace|kind|group|version|type|mode|method|path|file|dir|ref|enabled?|create"
    r"|optional|required|length|size|ttl|timeout|interval|seconds|lifetime|expiry|expiration|user"
    r"|provider|backend|driver|engine|audience|issuer|header|algorithm|policy|format|level|class"
    r"|host|port|endpoint|region|realm|role|scopes?|items|labels|annotations|selector)$",
    re.I,
)
_SWITCHES = frozenset(("true", "false", "on", "off", "yes", "no", "null", "none"))
_VARIABLE = re.compile(
    # With no default, an error for a default, or another variable.
    r"\$\{\??(?:env:)?[\w.]+(?::?[-=+](?:\$\w+|\$\{\w+\}|\x22\x22)?|:?\?[^{}]*)?\}"
    r"|\$\(\w+\)|\$[A-Z_][A-Z_\d]*|\$\d|\$__(?:env|file)\{[^{}]*\}"
    # A file's content.
    r"|\$\((?:cat |< ?)\x22?[\w${}/.-]+\x22?\)|`cat [\w${}/.-]+`"
)
_FILE = re.compile(r"(?:/[\w.-]+){2,}")
# As in "open /run/secrets/token: permission denied". One word alone could be a password.
_SYSTEM_ERRORS = "|".join(re.escape(it) for it in map(os.strerror, errno.errorcode) if " " in it)
# What follows "password: " in an error about that field or file is no password.
ERROR_TEXT = re.compile(
    r"(?:Invalid|Required|Unsupported|Duplicate) value|Forbidden|Too (?:long|many)|Not found"
    r"|field (?:is|not) |failed to |dial tcp \S+:|secrets? \"|\[hidden"
    rf"|(?i:{_SYSTEM_ERRORS}|context deadline exceeded)(?=[,;:.\"')]*(?:[\r\n]|$)|[,;:\"')] )"
)
# A passphrase can start like this too, so it counts only in a sentence, and not in a setting.
ERROR_START = re.compile(r"(?:(?:un)?expected|field|failed|cannot) ")

_LONGEST_SETTING = 200
_SETTING_CHARACTERS = re.compile(r"[\w .,:;/=+*%@?&$(){}\[\]\"'-]*", re.A)
_PART = re.compile(r"[A-Za-z0-9]+")
_WORDLIKE = re.compile(
    r"[a-z]{1,16}|[A-Z]{1,16}|\d{1,10}"
    # camelCase, as in logLevel and MaxRAMPercentage
    r"|(?:[A-Z]?[a-z]{2,14})(?:[A-Z]{1,4}[a-z]{2,14}){0,4}"
    # v2, 512Mi, Xmx512m, k8s, v1beta1, 1h30m
    r"|[A-Z]?[a-z]{0,3}\d{1,5}(?:[A-Z]?[a-z]{0,2}|[KMGT]i?B|(?:alpha|beta|rc|[hms])\d{1,2}[ms]?)"
    r"|[A-Z]{1,4}\d{1,4}"
)
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.I)


def looks_secret(name: object) -> bool:
    return isinstance(name, str) and _looks_secret(name[-80:])


@lru_cache(maxsize=4096)
def _looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_A_SECRET_NAME.search(name)


def has_secret_part(name: str) -> bool:
    """As DB_PASSWORD_OLD has, and pullSecret, which holds a Secret's name or the secret itself."""
    return bool(_SECRET_PART.search(name)) and not describes_a_secret(name)


def may_be_secret(name: str) -> bool:
    """True for DB_PASSWORD_OLD and STRIPE_KEY too, but not for TOKEN_TTL or PASSWORD_FILE."""
    return looks_secret(name) or bool(_SECRET_HINT.search(name) and not describes_a_secret(name))


def describes_a_secret(name: str) -> bool:
    return _describes_a_secret(name[-20:])


@lru_cache(maxsize=4096)
def _describes_a_secret(name: str) -> bool:
    return bool(_DESCRIBES.search(name))


def is_switch(value: str) -> bool:
    return value.lower() in _SWITCHES


def is_placeholder(value: str) -> bool:
    """What stands under a secret's name in place of the secret: `off`, a variable, a file."""
    if is_switch(value) or _VARIABLE.fullmatch(value):
        return True
    return bool(_FILE.fullmatch(value)) and looks_plain(value)


def looks_plain(value: str) -> bool:
    """One short line of words, numbers and quantities, with nothing in it that looks random."""
    return len(value) <= _LONGEST_SETTING and _looks_plain(value)


@lru_cache(maxsize=4096)
def _looks_plain(value: str) -> bool:
    return (
        bool(_SETTING_CHARACTERS.fullmatch(value))
        and all(_WORDLIKE.fullmatch(part) for part in _PART.findall(value))
        and not _UNPRONOUNCEABLE.search(value)
    )


def looks_random(value: str) -> bool:
    """One word that is no address, and that nobody would choose for a setting."""
    return (
        len(value) >= 6
        and len(value.split()) == 1
        and "://" not in value
        and not looks_plain(value)
    )


def is_setting(name: object, value: object) -> bool:
    """Whether an environment variable may be shown, as LOG_LEVEL=debug may."""
    if not isinstance(name, str) or looks_secret(name) or isinstance(value, dict | list):
        return False
    return is_switch(str(value)) or (not may_be_secret(name) and looks_plain(str(value)))
