from datetime import timedelta

import pytest
from django.utils import timezone

from recovery.batches import planning
from recovery.batches.queries import plans_of
from recovery.batches.running import advance
from recovery.models import Plan
from recovery.plans.approvals import policy_for
from recovery.plans.lifecycle import announce, transition
from recovery.proposing_batches import propose_batch
from releases.models import Release


class RowBatch:
    """A batch whose plans are rows alone, for the rules that need no cluster."""

    def __init__(self, batch):
        self.batch = batch

    @property
    def state(self):
        self.batch.refresh_from_db()
        return self.batch.state

    @property
    def plans(self):
        return list(plans_of(self.batch))

    @property
    def states(self):
        return [plan.state for plan in self.plans]

    def end(self, position, state="succeeded", observed="serving", **fields):
        """As a worker ends a queued plan."""
        plan = self.plans[position]
        assert plan.state == "running" or transition(plan, "running")
        assert transition(
            plan, state, outcome={"observed": observed, "observed_reason": ""}, **fields
        )
        advance(self.batch.pk)


def store_row(batch, member, join):
    plan = Plan.objects.create(
        cluster=member.cluster,
        namespace=member.namespace,
        name=member.name,
        direction="forward",
        newest=0,
        summary="Finish",
        digest=member.ref,
        needs_admin=member.name == "roles",
        proposer=batch.proposer,
        proposer_name=batch.proposer_name,
        approvals_needed=policy_for(member.cluster).approvals,
        expires_at=timezone.now() + timedelta(hours=1),
    )
    plan.scopes.create(namespace=member.namespace)
    try:
        join(plan)
    except Exception:
        plan.delete()
        raise
    announce(plan)


@pytest.fixture
def row_batch(operator, release_row, monkeypatch):
    """row_batch(3), or row_batch("prod/shop/a", …): planned, and waiting for approval."""
    monkeypatch.setattr(planning, "_propose", store_row)

    def make(*refs, caller=operator, planned=True, **options):
        if isinstance(refs[0], int):
            refs = [f"prod/team-{number}/app" for number in range(refs[0])]
        known = {release.ref for release in Release.objects.select_related("cluster")}
        for cluster, namespace, name in (ref.split("/") for ref in refs if ref not in known):
            release_row(name, cluster=cluster, namespace=namespace)
        batch = propose_batch(caller=caller, releases=refs, reason="a test", **options)
        while planned and planning.plan_some(batch.pk):
            pass
        batch.refresh_from_db()
        return RowBatch(batch)

    return make
