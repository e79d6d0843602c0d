"""What Helm creates ahead of a first install: the chart's crds/ folder, and the namespace."""

from dataclasses import dataclass, replace

from recovery.goals.goal import Goal
from recovery.recipes.context import RecipeContext
from recovery.steps.create_prerequisite import CreatePrerequisite
from releases.kube.client import KubeError, Write
from releases.kube.discovery import ApiResource, BadName
from releases.kube.identity import Identity, Json
from releases.workloads import kinds

_APIS = {
    kinds.DEFINITION: ApiResource(
        "apiextensions.k8s.io/v1",
        kinds.DEFINITION[1],
        "customresourcedefinitions",
        namespaced=False,
    ),
    ("", "Namespace"): ApiResource("v1", "Namespace", "namespaces", namespaced=False),
}


@dataclass(frozen=True)
class Prerequisites:
    # For those that are missing. One that exists is left as it is.
    steps: tuple[CreatePrerequisite, ...] = ()
    obstacles: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()


def read_prerequisites(context: RecipeContext, goal: Goal) -> Prerequisites:
    bodies: list[Json] = [each.body for each in goal.subject.target.definitions]
    if goal.creates_namespace:
        metadata = {"name": goal.subject.namespace, "labels": {"name": goal.subject.namespace}}
        bodies.append({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    steps, obstacles, unchecked = [], [], []
    named = {replace(Identity.of(each), namespace=""): each for each in bodies}
    for name, body in named.items():
        if (api := _APIS.get(kinds.kind_of(name))) is None:
            unchecked.append(
                f"{name} is in the chart's crds/ folder, but is no CRD. It is not created."
            )
            continue
        try:
            if context.client.get(api.path_of(name)) is not None:
                continue
            reply = context.rehearse(Write("POST", api.collection(), body))
        except BadName as error:
            obstacles.append(f"{name} is malformed: {error}.")
        except KubeError as error:
            if error.status != 403:
                raise
            unchecked.append(f"Refloat may not read {name}, so it is not created if it is missing.")
        else:
            if reply.ok:
                steps.append(CreatePrerequisite(identity=name, api=api, manifest=body))
            else:
                obstacles.append(f"{name} cannot be created. {context.masked(reply.message)}")
    return Prerequisites(tuple(steps), tuple(obstacles), tuple(unchecked))
