"""A prediction and its findings, as values and as JSON."""

from dataclasses import dataclass
from enum import StrEnum

from releases.kube.identity import Identity, Json
from releases.workloads.judge import Health


class Rule(StrEnum):
    DATA = "data"
    CREDENTIAL = "credential"
    PODS = "pods"
    CUSTOM_RESOURCE = "custom_resource"
    REPLACEMENT = "replacement"
    TRAFFIC = "traffic"
    LEFTOVER = "leftover"
    NEXT_UPGRADE = "next_upgrade"


class Severity(StrEnum):
    # The plan needs the resource in `confirm`.
    DANGER = "danger"
    WARNING = "warning"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Finding:
    rule: Rule
    resource: Identity
    severity: Severity
    # Whole sentences that name the resource. Masked.
    evidence: str

    @property
    def reference(self) -> str:
        """As `confirm` takes it."""
        return f"{self.resource.kind}/{self.resource.name}"

    def as_json(self) -> Json:
        return {
            "rule": self.rule.value,
            "severity": self.severity.value,
            "resource": self.reference,
            "namespace": self.resource.namespace,
            "key": self.resource.key,
            "evidence": self.evidence,
        }


@dataclass(frozen=True)
class Outcome:
    now: Health
    predicted: Health
    # The most severe first.
    findings: tuple[Finding, ...] = ()

    @property
    def dangers(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.findings if each.severity == Severity.DANGER)

    def as_json(self) -> Json:
        return {
            "now": self.now.condition.value,
            "now_reason": self.now.reason,
            "condition": self.predicted.condition.value,
            "reason": self.predicted.reason,
            "findings": [each.as_json() for each in self.findings],
        }
