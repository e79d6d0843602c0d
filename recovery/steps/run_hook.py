from typing import Literal

from recovery.steps import deletable
from recovery.steps.base import ObjectStep
from releases.kube.identity import Json
from releases.workloads import kinds


class RunHook(ObjectStep):
    operation: Literal["run_hook"] = "run_hook"
    # Its position in the target's record.
    hook: int
    event: str
    manifest: Json
    # Whether an object of its name existed when the plan was proposed.
    exists: bool = False
    delete_before: bool
    delete_on_failure: bool

    not_in_digest = frozenset({"exists"})

    @property
    def description(self) -> str:
        name = f"the {self.event} hook {self.identity}"
        if self.holds_data and self.exists:
            return f"Keep {name} as it is: replacing it could destroy data"
        return f"Run {name}"

    @property
    def irreversible(self) -> bool:
        return True

    @property
    def body(self) -> Json:
        return self.manifest

    @property
    def holds_data(self) -> bool:
        return kinds.kind_of(self.identity) in deletable.DESTROYS
