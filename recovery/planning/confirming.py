"""A danger needs a person's confirmation: when the plan is proposed, and again if it is new."""

from collections.abc import Collection, Mapping

from access.refusals import BadInput
from recovery.predict.result import Outcome, Severity
from releases.kube.identity import Json


class NeedsConfirmation(BadInput):
    code = "needs_confirmation"

    def __init__(self, detail: str, confirmations: Mapping[str, str]) -> None:
        super().__init__(detail)
        # Each name that goes in `confirm`, with all that confirming it accepts.
        self.confirmations = tuple(confirmations.items())


def require_confirmed(outcome: Outcome, confirmed: Collection[str]) -> None:
    if not (dangers := [each for each in outcome.dangers if each.resource.key not in confirmed]):
        return
    names = dict.fromkeys(f"{it.reference} (key {it.resource.key})" for it in dangers)
    raise NeedsConfirmation(
        f"{' '.join(each.evidence for each in dangers)} Choose another target or other "
        f"actions. To go ahead anyway, confirm {', '.join(names)}.",
        {
            key: " ".join(it.evidence for it in dangers if it.resource.key == key)
            for key in dict.fromkeys(each.resource.key for each in dangers)
        },
    )


def new_dangers(outcome: Outcome, approved: Json) -> list[str]:
    """Those that the approved plan did not show. To confirm one danger of a resource is not to
    confirm a different one that appears later."""
    findings = approved.get("findings", ())
    shown = {(it["rule"], it["key"]) for it in findings if it["severity"] == Severity.DANGER}
    return [it.evidence for it in outcome.dangers if (it.rule, it.resource.key) not in shown]
