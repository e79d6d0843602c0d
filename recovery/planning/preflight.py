"""What `helm upgrade` would accept although it does harm. Needs no Django."""

from recovery.predict.helm import POLICY, helm_deletes, predict_upgrade
from recovery.predict.result import Outcome, Severity
from recovery.steps import deletable
from releases.compare.record_size import size_warning
from releases.compare.result import Comparison, Resource, Subject, Verdict
from releases.kube.client import KubeClient, KubeError


def whole_upgrade_warnings(
    client: KubeClient, comparison: Comparison, *, trusted: bool = False
) -> tuple[list[str], Outcome | None]:
    """Those about each resource, and those about the release as Helm would leave it."""
    outcome, about_end = None, []
    try:
        outcome = predict_upgrade(client, comparison, trusted=trusted)
    except KubeError:
        about_end = ["What the upgrade would leave running could not be checked."]
    for each in outcome.findings if outcome else ():
        lead = "Not checked: " if each.severity == Severity.UNCHECKED else ""
        about_end.append(lead + each.evidence)
    about_resources = [
        warning
        for warning in upgrade_warnings(comparison)
        # Both quote the API server on refused pods.
        if not any(warning.rpartition(": ")[2] in each for each in about_end)
    ]
    size = size_warning(comparison.subject, comparison.target)
    return [*about_resources, *about_end, *filter(None, [size])], outcome


def upgrade_warnings(comparison: Comparison) -> list[str]:
    return [
        f"{resource.identity}: {warning}"
        for resource in comparison.resources
        if (warning := upgrade_warning(resource, comparison.subject))
    ]


def upgrade_warning(resource: Resource, subject: Subject) -> str:
    if resource.verdict != Verdict.EXTRA or resource.live is None:
        return "" if resource.blocker else resource.recreate_refusal
    loss = deletable.loss_from_deleting(resource.live)
    if not loss or not helm_deletes(resource, subject):
        return ""
    return (
        f"The upgrade deletes it, and {loss}. To keep it, annotate it with `{POLICY}=keep` first."
    )
