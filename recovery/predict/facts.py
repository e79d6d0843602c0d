"""What the prediction needs from the cluster and the history, besides the changes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from releases.diagnosis.rollouts import FailedRollout
from releases.kube.identity import Identity
from releases.snapshots.admission import Admission
from releases.workloads.judge import NOT_READ, Health
from releases.workloads.snapshot import Snapshot
from releases.workloads.templates import PodTemplate


@dataclass(frozen=True)
class ClusterFacts:
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(namespace=""))
    now: Health = NOT_READ
    # By `admission_key`. Masked.
    admissions: Mapping[tuple[Identity, str], Admission] = field(default_factory=dict, repr=False)
    # Why a resource fails in a way that waiting does not fix. Masked.
    failing: Mapping[Identity, str] = field(default_factory=dict)
    failed_rollouts: tuple[FailedRollout, ...] = ()
    # The Jobs and pods that hooks of failed revisions started, with the revision.
    earlier_hooks: Mapping[Identity, int] = field(default_factory=dict)


def admission_key(workload: Identity, template: PodTemplate) -> tuple[Identity, str]:
    return workload, json.dumps(template.raw, sort_keys=True)
