"""The title and the text of a pull request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Q

from access.addresses import own_url
from recovery.git.patching import Patched
from recovery.models import Plan
from releases.fixes.tracking import difference_in
from releases.masking.hiding import redact_with
from releases.masking.secrets import SHORTEST_SECRET, Secrets
from releases.models import Fix, Incident

# GitHub takes 65,536 characters.
MAX_TEXT = 60_000


@dataclass(frozen=True)
class Entry:
    plan: Plan
    fix: Fix
    path: str
    # None if nothing of it is in the pull request, and then why.
    result: Patched | None
    problem: str = ""


def describe(entries: Sequence[Entry]) -> tuple[str, str]:
    included = [each for each in entries if each.result]
    first = included[0].plan
    what = f"{first.namespace}/{first.name}" if len(included) == 1 else f"{len(included)} releases"
    lines = ["The cluster runs this change already. Without it, the next deploy undoes the fix."]
    for each in entries:
        lines += ["", *_section(each)]
    text = "\n".join(lines)
    if len(text) > MAX_TEXT:
        text = text[:MAX_TEXT].rpartition("\n\n")[0] + "\n\nThe other plans are in Refloat."
    return f"Keep the recovery of {what}", text


def _section(entry: Entry) -> Iterator[str]:
    plan = entry.plan
    difference = difference_in(entry.fix)
    secrets = Secrets.of(it for it in difference.secrets if len(it) >= SHORTEST_SECRET)

    def code(text: str) -> str:
        """In which nothing is a mention, a link or a command to the host."""
        return f"`{' '.join(redact_with(text, secrets).replace('`', chr(39)).split())[:500]}`"

    yield f"### {code(plan.ref)}"
    yield f"- Cause: {code(_cause(plan))}"
    page = own_url().rstrip("/") + plan.get_absolute_url()
    yield f"- [Plan {plan.pk}]({page}): {code(plan.summary)}"
    yield f"- Proposed by {code(plan.proposer_name)}: {code(plan.reason)}"
    yield f"- Approved by {', '.join(code(each.approver_name) for each in plan.approvals.all())}"
    if entry.result is None:
        yield f"- **Not in this change:** {code(entry.problem)}"
        return
    yield f"- Changed in {code(entry.path)}: {', '.join(map(code, entry.result.changed[:50]))}"
    for name, why in list(entry.result.left_out.items())[:50]:
        yield f"- **Left out:** {code(name)}. {why}"
    for line in (*difference.chart_lines(), *plan.still_differs):
        yield f"- **Still to do:** {code(line)}"


def _cause(plan: Plan) -> str:
    during = Q(closed_at=None) | Q(closed_at__gte=plan.created_at)
    incident = Incident.objects.filter(
        during,
        cluster=plan.cluster,
        namespace=plan.namespace,
        name=plan.name,
        opened_at__lte=plan.finished_at or plan.created_at,
    ).first()
    causes = incident.ranked_causes if incident else []
    return str(causes[0]["title"]) if causes else "Refloat saw no failure."
