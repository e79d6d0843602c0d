"""Keyed digests of what a plan rests on, by name, to tell people which of it has changed.

Queued plans of earlier versions are checked by these, so names and contents must stay as they are.
"""

import json
from collections.abc import Mapping

from audit.keyring import keyed_digest
from recovery.planning.inputs import PlanInputs
from recovery.steps.actions import Action
from releases.compare.restoring import stable_state


def premises_of(inputs: PlanInputs, actions: Mapping[str, str]) -> dict[str, str]:
    newest = inputs.newest
    history = [inputs.cluster.uid, newest and [newest.number, newest.uid, newest.status]]
    premises = {"The release's history": digest_of(history)}
    for resource in inputs.compared.comparison.resources:
        if actions.get(resource.key) in (None, Action.ABANDON):
            continue
        live, name = resource.live, resource.identity
        where = f" in namespace {name.namespace}" if name.namespace else ""
        rendered = [resource.desired, resource.origin.body if resource.origin else None]
        state = live and [live["metadata"]["uid"], stable_state(live, *rendered)]
        label = f"{name}{where}"
        premises[label] = digest_of([premises.get(label), state])
    return premises


def digest_of(content: object) -> str:
    return keyed_digest("plan", json.dumps(content, sort_keys=True).encode())
