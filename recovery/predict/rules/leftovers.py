"""Does a Job that another revision started go on running after the plan?"""

from collections.abc import Iterator

from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.state import EndState
from releases.workloads import kinds
from releases.workloads.objects import Workload
from releases.workloads.runs import describe_run, is_running, other_runs


def check(state: EndState) -> Iterator[Finding]:
    snapshot = state.snapshot
    for change in state.of_kind(kinds.CRON_JOB):
        after = change.new if isinstance(change.new, Workload) else None
        # A match with a running Job's template would confirm a guess of the secret values in it.
        for job in other_runs(snapshot, after, by_image=bool(change.supplied)) if after else ():
            text = f"{describe_run(snapshot, job)} The plan does not end it."
            yield Finding(Rule.LEFTOVER, change.identity, Severity.WARNING, text)
    for name, revision in state.facts.earlier_hooks.items():
        if name not in state.hook_objects and is_running(snapshot, name):
            text = (
                f"{name}, a hook of revision {revision}, is still running, and the plan does not "
                "end it. Delete it if its work must not go on."
            )
            yield Finding(Rule.LEFTOVER, name, Severity.WARNING, text)
