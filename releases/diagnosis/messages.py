"""Reads what Helm, and the API server through Helm, wrote about a failure.

Wording is weak evidence and changes between versions, so it is only used to explain. What a plan
may do is decided by dry-runs.
"""

import re
from dataclasses import dataclass, replace

from releases.diagnosis.catalogue import Code, title_of
from releases.diagnosis.phrases import PHRASES

MAX_PROBLEMS = 20
MAX_PART_LENGTH = 1500


@dataclass(frozen=True)
class Problem:
    """One error about one object."""

    code: Code
    text: str
    kind: str = ""
    name: str = ""
    fields: tuple[str, ...] = ()
    # What else is blamed: a namespace, a webhook, a quota, a field manager, a hook's event.
    blamed: str = ""

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}".strip()

    @property
    def title(self) -> str:
        return title_of(self.code, self.subject, self.fields, self.blamed)

    @property
    def forced(self) -> bool:
        return "failed to replace object" in self.text


_NAME = r"(?P<name>[a-zA-Z0-9][\w.:-]*)"
_SUBJECTS = [
    re.compile(pattern)
    for pattern in (
        rf'cannot patch "{_NAME}" with kind (?P<kind>\w+)',
        rf"object \(?[\w.-]*/{_NAME};? \S*,? ?Kind=(?P<kind>\w+)",
        rf'\b(?P<kind>[A-Z]\w+)(?:\.[a-z0-9.-]+)? "{_NAME}" (?:is invalid|in namespace)',
        rf'(?:no|object) (?P<kind>\w+) with the name "{_NAME}"',
        rf"name: {_NAME}, kind: (?P<kind>\w+)",
        rf"kind: (?P<kind>\w+), namespace: \S*, name: {_NAME}",
        rf"\b(?P<kind>[A-Z]\w+)/(?:[\w.-]*/)?{_NAME} (?:not ready|status|still exists)",
        rf'\b(?P<kind>[a-z]+s)(?:\.[a-z0-9.-]+)? "{_NAME}" (?:is forbidden|already exists)',
        rf'\b(?!namespaces)(?P<kind>[a-z]+s)(?:\.[a-z0-9.-]+)? "{_NAME}" not found',
        rf"\b(?P<kind>job|pod) {_NAME} failed",
        rf"\b(?P<kind>job) is failed: [\w-]*/{_NAME}",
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
    r"(?:is invalid: \[?|, |request: )([a-zA-Z][\w.\[\]/-]*): "
    r"(?:Invalid value|Forbidden|Required value|Unsupported value|Duplicate value|Too long)"
)
# How server-side apply, and then Go's decoder, name a field.
_DOTTED_FIELD = re.compile(r"(?:: |- )\.([a-z][^\s:]*)|Go struct field \w+\.(\S+) of type")
_SEPARATOR = re.compile(
    r" && |\n\s*\* |\n(?=resource |server-side apply|conflict occurred|failed to )"
    r"|(?<='), (?=[A-Z]\w+/\S+ status)"
)
_EVENT = r"(?:pre|post)-(?:install|upgrade|rollback|delete)"
_DURING_HOOK = re.compile(
    rf"({_EVENT}) hooks failed|failed ({_EVENT}):|[Hh]ook ({_EVENT}) \S+ fail"
)
_IN_A_HOOK = {
    Code.NOT_READY: Code.HOOK_FAILED,
    Code.HOOK_FAILED: Code.HOOK_FAILED,
    # Helm 3 cannot create what is still there; Helm 4 applies over it, and a Job cannot change.
    Code.UNOWNED: Code.HOOK_LEFT_BEHIND,
    Code.IMMUTABLE_FIELD: Code.HOOK_LEFT_BEHIND,
    Code.BEING_DELETED: Code.HOOK_LEFT_BEHIND,
}


def read_message(message: str) -> list[Problem]:
    """Every error that is recognised in a masked message, in its order.

    Masking comes first because it also removes the quoted objects, which can hold any words.
    """
    during = _DURING_HOOK.search(message)
    event = next(filter(None, during.groups())) if during else ""
    problems: dict[tuple[Code, str], Problem] = {}
    for part in _SEPARATOR.split(message)[: MAX_PROBLEMS * 5]:
        if problem := _problem(one_line(part)):
            if event and problem.code in _IN_A_HOOK:
                problem = replace(problem, code=_IN_A_HOOK[problem.code], fields=(), blamed=event)
            problems.setdefault((problem.code, problem.subject), problem)
    if event and not problems:
        return [Problem(Code.HOOK_FAILED, one_line(message), blamed=event)]
    # A bare "context deadline exceeded" adds nothing to an error that names the object.
    named = {code for code, subject in problems if subject}
    return [it for it in problems.values() if it.subject or it.code not in named][:MAX_PROBLEMS]


def one_line(text: str, longest: int = MAX_PART_LENGTH) -> str:
    line = " ".join(text[: longest * 4].split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def _problem(text: str) -> Problem | None:
    for code, phrase in PHRASES:
        if match := phrase.search(text):
            named = next((found for each in _SUBJECTS if (found := each.search(text))), None)
            kind, name = (named["kind"], named["name"]) if named else ("", "")
            fields = [it for it in _FIELD.findall(text) if it != "patch"]
            fields += ["".join(it) for it in _DOTTED_FIELD.findall(text)]
            blamed = match.groupdict().get("blamed") or ""
            kind = _KINDS.get(kind, kind)
            return Problem(code, text, kind, name, tuple(dict.fromkeys(fields)), blamed)
    return None
