"""The words by which Helm 3, Helm 4 and Kubernetes name each kind of failure.

The first phrase that matches decides, so the more specific ones come first. The group `blamed` is
whatever else the message blames: a namespace, a webhook, a quota, a field manager.
"""

import re

from releases.diagnosis.catalogue import Code

_TABLE: list[tuple[Code, list[str]]] = [
    (
        Code.INVALID_FLAGS,
        [
            r"(?P<blamed>forceConflicts) enabled when|invalid client \w+ option\(s\)$",
            r"invalid operation: cannot use (?P<blamed>.*) together",
            r"(?P<blamed>wait strategy)|server-side apply not available",
        ],
    ),
    (
        Code.WEBHOOK_UNAVAILABLE,
        [
            r'failed calling (?:admission )?webhook "(?P<blamed>[^"]+)"',
            r"conversion webhook for (?P<blamed>\S+), Kind=\w+ failed",
        ],
    ),
    (
        Code.QUOTA,
        [
            r"(?:exceeded|failed) quota: (?P<blamed>[\w.-]+)",
            r"(?:maximum|minimum) \S+ usage per \w+ is|insufficient quota",
        ],
    ),
    (Code.MISSING_NAMESPACE, [r'namespaces? "(?P<blamed>[^"]+)" not found']),
    (Code.NAMESPACE_TERMINATING, [r"in namespace (?P<blamed>\S+) because it is being terminated"]),
    (
        Code.FORBIDDEN,
        [r'user "(?P<blamed>[^"]+)".{0,300}? (?:cannot \w+ resource|is attempting to grant)'],
    ),
    (
        Code.REMOVED_API,
        [
            r'no matches for kind "[^"]+" in version "(?P<blamed>[^"]+)"',
            r"removed kubernetes api|server could not find the requested resource",
        ],
    ),
    (Code.UNOWNED, [r"invalid ownership metadata|resource that already exists|cannot be imported"]),
    (Code.FIELD_CONFLICT, [r'conflicts? with "(?P<blamed>[^"]+)"']),
    (Code.RECORD_MISMATCH, [r'no \w+ with the name "[^"]+" found|original object .* not found']),
    (Code.ADDRESS_IN_USE, [r"already allocated|is already defined in ingress"]),
    (
        Code.UNPATCHABLE,
        [
            r"order in patch list|setElementOrder|duplicate entries for key",
            r"^(?:cannot patch|server-side).*(?:ports\[\d+\]\S*: Duplicate|nodePort: Forbidden)",
            r"unable to find api field",
            r"rollingUpdate: Forbidden|may not specify more than 1 \w+ type",
            r"may not be specified when `value` is not empty|does not contain declared merge key",
        ],
    ),
    (
        Code.FORCED_REPLACE,
        [
            r'failed to replace object.*(?:clusterIP\S*: Invalid value: ""|can not be unset)',
            r"failed to replace object.*resourceVersion",
            r"failed to replace object.*PersistentVolumeClaim.*spec is immutable",
            r"failed to replace object.*Job.*spec\.selector: Required value",
        ],
    ),
    (
        Code.IMMUTABLE_FIELD,
        [
            r"\bimmutable\b|may not (?:be )?change|may not be set to 'None'|pod updates may not",
            r"(?:(?:can|should|must) ?not|can't) (?:be )?(?:change|modif|update|unset)",
            r"updates? to .{1,300} (?:are|is) forbidden|not allowed to (?:change|modify)",
            r"can ?not be less than (?:previous|status)|only dynamically provisioned pvc can be",
            r"status\.storedVersions",
        ],
    ),
    (
        Code.POLICY_DENIED,
        [
            r'admission webhook "(?P<blamed>[^"]+)" denied',
            r"ValidatingAdmissionPolicy '(?P<blamed>[^']+)'",
            r"violates (?P<blamed>PodSecurity)|security context constraint|pod ?security ?policy",
        ],
    ),
    (
        Code.TOO_LARGE,
        [r"(?:data|annotations|\[\]): Too long|request entity too large|request is too large"],
    ),
    (
        Code.INVALID_MANIFEST,
        [
            r"cannot unmarshal|cannot be handled as|unrecognized type|failed to create typed patch",
            r"ReadString|error validating|unknown field|field not declared in schema",
            r"illegal base64|quantities must match|cannot (?:convert|restore) \w+|\bis invalid\b",
        ],
    ),
    (Code.BEING_DELETED, [r"object is being deleted|still exists\. status"]),
    (Code.UNOWNED, [r'"[^"]+" already exists']),
    (
        Code.CLUSTER_UNREACHABLE,
        [
            r"cluster unreachable|connection (?:refused|reset|lost)|i/o timeout|TLS handshake",
            r"etcdserver:|unexpected EOF|\bUnauthorized\b|provide credentials|no such host",
            r"unable to handle the request|the object has been modified",
            r"unable to return a response in the time allotted",
        ],
    ),
    (Code.CANCELLED, [r"context canceled|has been cancelled"]),
    (Code.HOOK_FAILED, [r"\bjob (?!is )\S* ?failed: |\bpod \S+ failed"]),
    (
        Code.NOT_READY,
        [
            r"timed out waiting|deadline exceeded|exceed context deadline|not ready",
            r"job is failed: |failed to deploy ",
            r"timeout waiting for|stalled resources|\S status: '(?:InProgress|Failed)'",
        ],
    ),
    (
        Code.INTERRUPTED,
        [
            r"unlocked from stale state|another operation .* in progress",
            r"^(?:Preparing upgrade|Initial install underway|Deletion in progress)",
        ],
    ),
    # Helm wraps other errors in these, so they count only if nothing inside them is known.
    (Code.MISSING_RESOURCE, [r'\w "[^"]+" not found|object not found']),
    (Code.POLICY_DENIED, [r'"[^"]+" is forbidden']),
    (
        Code.UNPATCHABLE,
        [
            r"failed to create patch|unable to create patch metadata|at least one field was",
            r"failed to upgrade managed fields|upgrade CSA field manager",
        ],
    ),
    (
        Code.INVALID_MANIFEST,
        [
            r"no objects visited|unable to build kubernetes object|failed to (?:encode|render)",
            r"serializing \w+ configuration|invalid (?:label selector|service)",
            r"selector for \S+ not implemented",
        ],
    ),
    (
        Code.CLUSTER_UNREACHABLE,
        [
            r"could not get information about|unable to get (?:data for|waiter)|failed to refresh",
            r"failed to (?:get|list|stream) (?:object|pod)|failed to copy IO",
            r"internal error occurred|too many requests|an error on the server",
        ],
    ),
]

PHRASES = [(code, re.compile(each, re.IGNORECASE)) for code, some in _TABLE for each in some]
