"""A plan's predicted and observed outcome."""

from rest_framework import serializers

from recovery.predict.result import Rule, Severity
from releases.workloads.judge import Condition
from web.api.shapes import Choice, Output, strings

# For what is not observed yet, and for a plan from a version that made no prediction.
NO_OUTCOME = {
    "now": Condition.UNKNOWN,
    "now_reason": "",
    "condition": Condition.UNKNOWN,
    "reason": "",
    "findings": (),
    "observed": None,
    "observed_reason": "",
    "differences": (),
    "deviations": (),
}


class Finding(Output):
    rule = Choice(Rule)
    severity = Choice(Severity, help_text="A danger needs its resource in `confirm`.")
    resource = serializers.CharField(help_text="Kind/name")
    namespace = serializers.CharField()
    key = serializers.CharField()
    evidence = serializers.CharField()


class Outcome(Output):
    now = Choice(Condition, help_text="The release's condition when the plan was proposed.")
    now_reason = serializers.CharField()
    condition = Choice(Condition, help_text="The condition that is predicted after the plan.")
    reason = serializers.CharField()
    findings = Finding(many=True)
    observed = Choice(Condition, allow_null=True, help_text="The condition after the run.")
    observed_reason = serializers.CharField()
    differences = strings(help_text="What was seen to differ from the target after the run.")
    deviations = strings(help_text="Where the run did not end as the plan showed.")
