"""The kinds of cause, each with its label and its headline."""

from enum import StrEnum


class Code(StrEnum):
    LOOP = "loop"
    RELAPSE = "relapse"
    IMMUTABLE_FIELD = "immutable_field"
    FORCED_REPLACE = "forced_replace"
    FIELD_CONFLICT = "field_conflict"
    UNPATCHABLE = "unpatchable"
    INVALID_MANIFEST = "invalid_manifest"
    INVALID_FLAGS = "invalid_flags"
    UNOWNED = "unowned"
    REMOVED_API = "removed_api"
    POLICY_DENIED = "policy_denied"
    WEBHOOK_UNAVAILABLE = "webhook_unavailable"
    QUOTA = "quota"
    FORBIDDEN = "forbidden"
    MISSING_NAMESPACE = "missing_namespace"
    NAMESPACE_TERMINATING = "namespace_terminating"
    ADDRESS_IN_USE = "address_in_use"
    TOO_LARGE = "too_large"
    HOOK_FAILED = "hook_failed"
    HOOK_LEFT_BEHIND = "hook_left_behind"
    NOT_READY = "not_ready"
    BEING_DELETED = "being_deleted"
    MISSING_RESOURCE = "missing_resource"
    UNRECORDED_CHANGE = "unrecorded_change"
    RECORD_MISMATCH = "record_mismatch"
    INTERRUPTED = "interrupted"
    STUCK_UNINSTALL = "stuck_uninstall"
    IN_PROGRESS = "in_progress"
    CANCELLED = "cancelled"
    CLUSTER_UNREACHABLE = "cluster_unreachable"
    RECOVERY_FAILED = "recovery_failed"
    UNREADABLE = "unreadable"
    UNKNOWN = "unknown"


# code: (label for filters, headline about {subject})
_WORDING = {
    Code.LOOP: ("Retry loop", "Something keeps retrying this release"),
    Code.RELAPSE: ("Failed again", "It failed again soon after a recovery"),
    Code.IMMUTABLE_FIELD: ("Immutable field", "{subject} cannot change {fields} in place"),
    Code.FORCED_REPLACE: ("Forced replace", "A forced replace of {subject} was refused"),
    Code.FIELD_CONFLICT: ("Field conflict", "Another manager owns {fields} of {subject}"),
    Code.UNPATCHABLE: ("Patch not possible", "Helm's patch cannot express the change to {subject}"),
    Code.INVALID_MANIFEST: ("Invalid manifest", "The manifest of {subject} is invalid"),
    Code.INVALID_FLAGS: ("Invalid flags", "Helm refused {flags}"),
    Code.UNOWNED: ("Not owned", "{subject} already exists and does not belong to this release"),
    Code.REMOVED_API: ("API not served", "The cluster does not serve the API of {subject}"),
    Code.POLICY_DENIED: ("Denied by policy", "An admission policy denies {subject}"),
    Code.WEBHOOK_UNAVAILABLE: ("Webhook down", "A webhook that checks {subject} does not answer"),
    Code.QUOTA: ("Over quota", "{subject} does not fit the namespace's quota"),
    Code.FORBIDDEN: ("No permission", "The deploying account may not write {subject}"),
    Code.MISSING_NAMESPACE: ("Missing namespace", "Namespace {blamed} does not exist"),
    Code.NAMESPACE_TERMINATING: ("Namespace terminating", "Namespace {blamed} is being deleted"),
    Code.ADDRESS_IN_USE: ("Address in use", "{subject} asks for a port or address that is taken"),
    Code.TOO_LARGE: ("Too large", "{subject} is larger than the cluster accepts"),
    Code.HOOK_FAILED: ("Hook failed", "{hook} failed"),
    Code.HOOK_LEFT_BEHIND: ("Hook left behind", "{subject} is left over from an earlier hook run"),
    Code.NOT_READY: ("Not ready", "{workload} did not become ready"),
    Code.BEING_DELETED: ("Being deleted", "{subject} is being deleted"),
    Code.MISSING_RESOURCE: ("Missing resource", "The cluster no longer has {subject}"),
    Code.UNRECORDED_CHANGE: ("Unrecorded change", "The deployed revision does not match {subject}"),
    Code.RECORD_MISMATCH: ("Record mismatch", "{subject} is live but not in Helm's last record"),
    Code.INTERRUPTED: ("Interrupted", "Helm stopped without finishing"),
    Code.STUCK_UNINSTALL: ("Stuck uninstall", "An uninstall stopped without finishing"),
    Code.IN_PROGRESS: ("In progress", "Helm is still working"),
    Code.CANCELLED: ("Cancelled", "Helm was cancelled part of the way through"),
    Code.CLUSTER_UNREACHABLE: ("Cluster error", "Helm lost the API server part of the way through"),
    Code.RECOVERY_FAILED: ("Recovery failed", "A recovery failed"),
    Code.UNREADABLE: ("Unreadable record", "Helm's record cannot be read"),
    Code.UNKNOWN: ("Other", "Helm reported an error"),
}

LABELS = {code.value: label for code, (label, _) in _WORDING.items()}


def title_of(code: Code, subject: str = "", fields: tuple[str, ...] = (), blamed: str = "") -> str:
    hook = " ".join(filter(None, ["The" if subject else "A", blamed, "hook", subject]))
    title = _WORDING[code][1].format(
        subject=subject or "a resource",
        workload=subject or "a workload",
        hook=hook,
        fields=listing(fields) or "a field",
        blamed=blamed,
        flags=_flags_in(blamed),
    )
    return title[0].upper() + title[1:]


def _flags_in(words: str) -> str:
    """Helm's errors use the names of its own options."""
    letters = "".join(filter(str.isalpha, words.lower()))
    flags = {
        "forceconflicts": "--force-conflicts",
        "forcereplace": "--force-replace",
        "waitstrategy": "--wait",
        "serverside": "--server-side",
    }
    return next(
        (f"the flag {flag}" for name, flag in flags.items() if name in letters), "its flags"
    )


def listing(words: "tuple[str, ...] | list[str]", most: int = 3) -> str:
    """ "a, b and c", or "a, b, c and 4 more"."""
    shown = [*words[:most], f"{len(words) - most} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
