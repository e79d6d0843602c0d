"""Whether a live resource fails in a way that waiting does not fix."""

import re
from datetime import UTC, datetime

from recovery.predict.nodes import ready_on_live_nodes
from recovery.steps import kinds
from releases.diagnosis.workloads import Trouble, why_not_ready
from releases.kube.client import KubeClient
from releases.kube.identity import Identity, Json
from releases.kube.readiness import assess, condition

# From the volume controller's event, which has no field for it.
_NO_SUCH_CLASS = re.compile(r'storageclass\S* "[^"]*" not found')


def why_failing(client: KubeClient, live: Json, patience: float) -> str:
    """Unmasked; empty if it is ready or may still become so. `patience` is in seconds."""
    identity, readiness = Identity.of(live), assess(live)
    if readiness.ready or "deletionTimestamp" in live["metadata"]:
        return ""
    if kinds.is_custom(identity):
        reports = readiness.failed or condition(live, "Ready").get("status") == "False"
        return f"{identity} is not ready: {readiness.reason.rstrip('.')}." if reports else ""
    if kinds.kind_of(identity) not in kinds.WORKLOADS:
        return ""
    trouble = why_not_ready(client, live)
    if trouble is None or not (trouble.hopeless or _outlasts(trouble, patience)):
        return ""
    excused = kinds.kind_of(identity) == kinds.DAEMON_SET and ready_on_live_nodes(client, live)
    return "" if excused else trouble.text


def _outlasts(trouble: Trouble, patience: float) -> bool:
    """As with a sealed vault: every plan that waited for it would fail. A pod that lacks a Secret
    is different: the pods rule can tell whether the plan creates that."""
    if trouble.symptom is None or trouble.symptom.kind == "config":
        return False
    if trouble.symptom.claim and _NO_SUCH_CLASS.search(trouble.symptom.text):
        return True
    pod = trouble.pods[0]
    changed = condition(pod, "Ready").get("lastTransitionTime")
    since = datetime.fromisoformat(changed or pod["metadata"]["creationTimestamp"])
    return (datetime.now(UTC) - since).total_seconds() > patience
