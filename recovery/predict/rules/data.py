"""Does each claim keep its volume and its workload? Does a password change under existing data?"""

from collections.abc import Iterator

from recovery.predict.changes import Change
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from releases.compare.objects import essence
from releases.kube.fields import mapping_at, overlap
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Claim, Object, Volume, Workload, parse_document


def terminating_claims(state: EndState) -> Iterator[Finding]:
    """Kubernetes finishes deleting a claim when the last pod that uses it is gone."""
    for claim in _claims_in_use(state):
        live = state.after(claim)
        if not isinstance(live, Claim) or not live.terminating:
            continue
        volume = live.volume
        bound = state.snapshot.get(Identity(*kinds.VOLUME, "", volume), Volume)
        if not volume or (bound and bound.is_retained):
            text = f"{claim} is being deleted, and goes when its last pod stops. No data is lost."
            yield Finding(Rule.DATA, claim, Severity.WARNING, text)
            continue
        fix = (
            f"Set the volume to Retain first: `kubectl patch pv {volume} -p "
            """'{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`."""
        )
        users = [
            it for it in state.active_pods(claim.namespace) if claim.name in it.spec.claims.values()
        ]
        holders = {pod.name for pod in users}
        # A Job's pod, such as a hook's or a backup's, soon ends by itself.
        lasting = {it.name for it in users if kinds.kind_of(it.workload) != kinds.JOB}
        stopping = {
            each.identity: names
            for each in state.rollouts_in(claim.namespace)
            if (names := holders.intersection(pod.name for pod in each.stopped))
        }
        if not stopping or lasting - set().union(*stopping.values()):
            text = f"{claim} is being deleted. Its data is lost when its last pod stops. {fix}"
            yield Finding(Rule.DATA, claim, Severity.WARNING, text)
            continue
        for workload, names in stopping.items():
            text = (
                f"{claim} is being deleted, and only {', '.join(sorted(names))} of {workload} "
                f"still uses it. Stopping that pod destroys the volume and its data. {fix}"
            )
            yield Finding(Rule.DATA, workload, Severity.DANGER, text)


def swapped_volumes(state: EndState) -> Iterator[Finding]:
    """A renamed claim or StatefulSet looks healthy, and runs on an empty disk."""
    for old in (
        each for each in state.rollouts.values() if any(it.spec.claims for it in each.stopped)
    ):
        namespace = old.identity.namespace
        others = state.rollouts_in(namespace)
        still_used = {claim for each in others for claim in _claims_of(each.change.new)}
        # Going back to the disks of the last good revision is no loss.
        good = _claims_of(parse_document(old.change.last_good or {}, old.identity))
        lost = {
            path: claim
            for pod in old.stopped
            for path, volume in pod.spec.mounts.items()
            if (claim := pod.spec.claims.get(volume, "")) in good and claim not in still_used
        }
        for new in others:
            takes_over = new is old or (old.change.after is None and new.change.last_good is None)
            mounts = new.template.mounts if takes_over and new.wanted else {}
            for path in sorted(mounts.keys() & lost.keys()):
                if new is old and _is_scaled_away(old, mounts[path], lost[path]):
                    continue
                text = (
                    f"{new.identity} gets another volume at {path}, and nothing is copied to it. "
                    f"The data stays in PersistentVolumeClaim {lost[path]}, which nothing mounts."
                )
                yield Finding(Rule.DATA, old.identity, Severity.DANGER, text)


def changed_credentials(state: EndState) -> Iterator[Finding]:
    """A database keeps the password that it was first started with."""
    stateful = [
        it for it in state.rollouts.values() if it.change.before and _claims_of(it.change.new)
    ]
    for secret in state.of_kind(kinds.SECRET):
        for each in (it for it in stateful if it.identity.namespace == secret.identity.namespace):
            used = {
                reference.key
                for reference in each.template.needs
                if reference.identity == secret.identity and not reference.optional
            }
            changed = {k: how for k, how in _changed_keys(secret).items() if used & {k, ""}}
            if changed:
                verb = "changes" if any(changed.values()) else "may change"
                text = (
                    f"{secret.identity} {verb} its value of {', '.join(changed)}, but "
                    f"{each.identity} has data that was set up with the earlier one. If that is a "
                    "password or a key, the data still needs the earlier value."
                )
                yield Finding(Rule.CREDENTIAL, secret.identity, Severity.WARNING, text)


def _changed_keys(secret: Change) -> dict[str, bool]:
    """False for a value that a user supplied, which is never compared."""
    earlier = secret.last_good or secret.before
    if earlier is None or secret.after is None:
        return {}
    old, new = (mapping_at(essence(each), "data") for each in (earlier, secret.after))
    changed = {}
    for key in sorted(old.keys() & new.keys()):
        if any(overlap(("data", key), path) for path in secret.supplied):
            changed[key] = False
        elif old[key] and old[key] != new[key]:
            changed[key] = True
    return changed


def _claims_in_use(state: EndState) -> list[Identity]:
    return sorted(
        {
            Identity(*kinds.CLAIM, each.identity.namespace, claim)
            for each in state.rollouts.values()
            for pod in each.pods
            for claim in pod.spec.claims.values()
        }
    )


def _is_scaled_away(rollout: Rollout, volume: str, claim: str) -> bool:
    own = volume in rollout.template.claim_templates
    return own and claim.rpartition("-")[0] == f"{volume}-{rollout.identity.name}"


def _claims_of(workload: Object | None) -> set[str]:
    return {each.name for each in workload.claims} if isinstance(workload, Workload) else set()
