"""The demo's plans: one that awaits approval, and one that has run and can be undone."""

from pathlib import Path

from django.contrib.auth.models import User

from access.caller import Caller
from recovery.choices.edits.edit import Edit
from recovery.deciding import approve_plan
from recovery.execution.executor import execute
from recovery.proposing import propose_plan
from refloat.sandbox.demo import DRY_RUN_FILE, TO_DEPLOY, TO_UNDO
from releases.candidates import submit_candidate


def add_plans(cluster: str, charts: Path) -> None:
    operator, admin = (Caller.of(User.objects.get(username=it)) for it in ("operator", "admin"))
    dry_run = charts / TO_DEPLOY.namespace / TO_DEPLOY.name / DRY_RUN_FILE
    # The releases are those of an earlier demo on this cluster.
    if not dry_run.exists():
        return
    ref = f"{cluster}/{TO_DEPLOY.namespace}/{TO_DEPLOY.name}"
    candidate = submit_candidate(caller=operator, ref=ref, upload=dry_run.read_bytes())
    reason = "The new chart changes the selector, which `helm upgrade` cannot do."
    propose_plan(caller=operator, ref=ref, goal="deploy", candidate=candidate.pk, reason=reason)

    plan = propose_plan(
        caller=operator,
        ref=f"{cluster}/{TO_UNDO.namespace}/{TO_UNDO.name}",
        edits=[Edit(f"Deployment/{TO_UNDO.name}", "spec.replicas", 5)],
        reason="More replicas for the sale. Undo this afterwards.",
    )
    approve_plan(caller=admin, plan=plan, digest=plan.digest)
    execute(plan.pk)
