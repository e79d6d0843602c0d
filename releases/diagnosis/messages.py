"""Reads what Helm, and the API server through Helm, wrote about a failure.

Wording is weak evidence and changes between versions, so it only ever explains: what a plan may do
is decided by dry-runs.
"""

import re
from dataclasses import dataclass

from releases.diagnosis.catalogue import Code
from releases.diagnosis.phrases import PHRASES

# Far above any real description, even one that quotes whole objects.
LONGEST = 200_000
MOST_FINDINGS = 20


@dataclass(frozen=True)
class Finding:
    """One complaint in a message. `text` is unmasked, but quotes no object."""

    code: Code
    text: str
    kind: str = ""
    name: str = ""
    fields: tuple[str, ...] = ()
    # What else the message names: a namespace, a webhook, a quota, a field manager, a hook event.
    party: str = ""

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}".strip()


_NAME = r"(?P<name>[a-zA-Z0-9][\w.:-]*)"
_SUBJECTS = [
    re.compile(pattern)
    for pattern in (
        rf'cannot patch "{_NAME}" with kind (?P<kind>\w+)',
        rf'\b(?P<kind>[A-Z]\w+)(?:\.[a-z0-9.-]+)? "{_NAME}" (?:is invalid|in namespace)',
        rf"(?:object|\() ?(?:[\w.-]*/){_NAME};? \S*,? ?Kind=(?P<kind>\w+)",
        rf'no (?P<kind>\w+) with the name "{_NAME}"',
        rf"name: {_NAME}, kind: (?P<kind>\w+)",
        rf"kind: (?P<kind>\w+), namespace: \S*, name: {_NAME}",
        rf"(?:resource |\[|\], |', )(?P<kind>[A-Z]\w+)/(?:[\w.-]*/)?{_NAME} (?:not ready|status)",
        rf'\b(?P<kind>[a-z]+s)(?:\.[a-z0-9.-]+)? "{_NAME}" (?:is forbidden|already exists)',
        rf"\b(?P<kind>job|pod) {_NAME} failed",
        rf'name: "{_NAME}" .*no matches for kind "(?P<kind>\w+)"',
        r'no matches for kind "(?P<kind>\w+)"(?P<name>)',
        r'\b(?P<kind>[A-Z]\w+) in version "\w+" cannot be handled(?P<name>)',
    )
]
_COMMON_KINDS = (
    "ClusterRole ClusterRoleBinding ConfigMap CronJob CustomResourceDefinition DaemonSet "
    "Deployment Job Namespace PersistentVolume PersistentVolumeClaim Pod Role RoleBinding "
    "Secret Service ServiceAccount StatefulSet"
)
_KINDS = {"ingresses": "Ingress"} | {
    form: kind for kind in _COMMON_KINDS.split() for form in (kind.lower(), f"{kind.lower()}s")
}
_FIELD = re.compile(
    r"(?:is invalid: \[?|, )([a-zA-Z][\w.\[\]/-]*): "
    r"(?:Invalid value|Forbidden|Required value|Unsupported value|Duplicate value|Too long)"
)
_CONFLICTED_FIELD = re.compile(r"(?:: |- )\.([a-z]\S*)")
_SEPARATOR = re.compile(
    r" && |\n\s*\* |\n(?=resource |server-side apply|conflict occurred|failed to )"
)
_VALUE = re.compile(r"Invalid value: (?=[\"{\[]|[\w.*&]+[{(])")
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*+"|[{}\[\]()]|: ', re.DOTALL)


def read_message(message: str) -> list[Finding]:
    """Every complaint that is recognised, in the message's order."""
    findings: dict[tuple[Code, str], Finding] = {}
    for part in _SEPARATOR.split(without_objects(message))[: MOST_FINDINGS * 5]:
        if finding := _finding(" ".join(part[:2000].split())):
            findings.setdefault((finding.code, finding.subject), finding)
    # A bare "context deadline exceeded" adds nothing to a complaint that names the object.
    named = {code for code, subject in findings if subject}
    if any(code == Code.HOOK_FAILED for code, _ in findings):
        named.add(Code.NOT_READY)
    return [it for it in findings.values() if it.subject or it.code not in named][:MOST_FINDINGS]


def without_objects(message: str) -> str:
    """The message less the objects that it quotes, which can hold any words, and secrets."""
    message, kept, position = message[:LONGEST], [], 0
    while value := _VALUE.search(message, position):
        depth, end = 0, len(message)
        for token in _TOKEN.finditer(message, value.end()):
            if token[0] == ": " and depth <= 0:
                end = token.start()
                break
            depth += (token[0] in "{[(") - (token[0] in "}])")
        quoted = message[value.end() : end]
        kept += [message[position : value.end()], '""' if quoted == '""' else "…"]
        position = end
    return "".join(kept) + message[position:]


def _finding(text: str) -> Finding | None:
    for code, rule in PHRASES:
        if match := rule.search(text):
            named = next((found for each in _SUBJECTS if (found := each.search(text))), None)
            kind, name = (named["kind"], named["name"]) if named else ("", "")
            pattern = _CONFLICTED_FIELD if code == Code.FIELD_CONFLICT else _FIELD
            fields = tuple(dict.fromkeys(it for it in pattern.findall(text) if it != "patch"))
            party = match.groupdict().get("party") or ""
            return Finding(code, text, _KINDS.get(kind, kind), name, fields, party)
    return None
