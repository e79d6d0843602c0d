"""Runs every rule on the end state, and has the judge say how the release is then. Pure."""

from collections.abc import Iterable

from recovery.predict.applying import apply
from recovery.predict.result import Finding, Outcome, Rule, Severity
from recovery.predict.rules import data, failing, leftovers, pods, replacement, traffic
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads.judge import judge


def predict(state: EndState, more: Iterable[Finding] = ()) -> Outcome:
    findings = list(pods.check(state))
    findings += failing.check(state, _affected(findings))
    blocked = _affected(findings)
    findings += [
        *data.terminating_claims(state),
        *data.swapped_volumes(state),
        *data.changed_credentials(state),
        *replacement.missing_successors(state, blocked),
        *replacement.broken_references(state, blocked),
        *traffic.check(state),
        *leftovers.check(state),
        *more,
    ]
    ordered = sorted(dict.fromkeys(findings), key=_rank)
    return Outcome(state.facts.now, judge(apply(state, blocked)), tuple(ordered))


def _affected(findings: list[Finding]) -> set[Identity]:
    return {each.resource for each in findings if each.severity != Severity.UNCHECKED}


def _rank(finding: Finding) -> tuple[int, int]:
    return list(Severity).index(finding.severity), list(Rule).index(finding.rule)
