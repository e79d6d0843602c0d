"""A failed upgrade for each recipe, as small as it can be."""

from collections.abc import Callable
from dataclasses import dataclass, field

from recovery.steps.deletable import job_is_active
from refloat.sandbox.objects import (
    claim_spec,
    config_map,
    deployment,
    hook,
    job,
    service,
    stateful_set,
    workload,
)
from refloat.sandbox.waiting import wait_for
from tests.recovery.desk import relabelled


@dataclass(frozen=True)
class Scenario:
    # The objects of the good revision (False) or of the failed one (True).
    manifests: Callable[[bool], list]
    # What a second actor aims at while the plan writes a record or a pod.
    subject: tuple[str, str]
    # It makes at least this many writes, under either Helm.
    writes: int
    choices: dict = field(default_factory=dict)
    # After the upgrade has failed.
    then: Callable = lambda app: None


def added_label(new):
    return [deployment("web", label="name" if new else "app")]


def changed_label(new, **spec):
    return [relabelled(deployment("web", **spec), app="new" if new else "old")]


def grown(new):
    template = {"metadata": {"name": "data"}, "spec": claim_spec("2Gi" if new else "1Gi")}
    return [stateful_set("web", replicas=1, volumeClaimTemplates=[template])]


def in_place(new):
    """The hook's failure leaves a patch, a create and a prune to do."""
    changed = [config_map("settings", a=str(new)), config_map("new" if new else "old")]
    return [*changed, hook("check", "fail", "pre-upgrade")] if new else changed


def with_hook(new):
    lock = {**config_map("lock", a=str(new)), "immutable": True}
    return [lock, hook("notify", "1", "post-upgrade", delete_policy="hook-succeeded")]


def disown(app):
    app.delete("configmap", "settings")
    app.create(config_map("settings", a="by hand"))


SCENARIOS = {
    "deployment-adopting": Scenario(added_label, ("deployments", "web"), 8),
    "deployment-overlapping": Scenario(changed_label, ("deployments", "web"), 7),
    "deployment-stopping": Scenario(
        lambda new: changed_label(new, strategy={"type": "Recreate"}),
        ("deployments", "web"),
        7,
        {"confirm": ["Deployment web"]},
    ),
    "statefulset": Scenario(grown, ("statefulsets", "web"), 6),
    "daemonset": Scenario(
        lambda new: [workload("DaemonSet", "web", label="name" if new else "app")],
        ("daemonsets", "web"),
        8,
    ),
    "service": Scenario(
        lambda new: [
            service(
                "web", selector=None, **({"type": "NodePort"} if new else {"clusterIP": "None"})
            )
        ],
        ("services", "web"),
        5,
    ),
    "job": Scenario(
        lambda new: [job("seed", "2" if new else "1")],
        ("jobs", "seed"),
        5,
        {"actions": {"Job seed": "recreate"}},
        then=lambda app: wait_for(lambda: not job_is_active(app.get("job", "seed"))),
    ),
    "configmap-and-hook": Scenario(with_hook, ("configmaps", "lock"), 7),
    "patch-create-prune": Scenario(
        in_place, ("configmaps", "settings"), 6, {"skip_hooks": ["check"]}
    ),
    "adopt": Scenario(
        lambda new: [config_map("settings", a=str(new)), *with_hook(new)[:1]],
        ("configmaps", "settings"),
        5,
        {"actions": {"ConfigMap settings": "adopt", "ConfigMap lock": "abandon"}},
        then=disown,
    ),
}
