"""An object as the approver saw it, and who has changed it since. Pure."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from releases.compare.drift import REPLICAS
from releases.compare.objects import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE
from releases.compare.restoring import stable_state
from releases.compare.result import Resource
from releases.kube.fields import Path, differences, path_text, value_at
from releases.kube.identity import Identity, Json
from releases.kube.managed import entries_of, owners

# Kubernetes's own controllers only follow what others wrote, and `refloat` is the plan itself.
FOLLOWING_MANAGERS = frozenset(
    {
        "cloud-controller-manager",
        "clusterrole-aggregation-controller",
        "k3s",
        "kube-controller-manager",
        "kube-scheduler",
        "kubelet",
        "refloat",
    }
)
# The plan sets these when it adopts an object.
_OWNERSHIP_MARKS = (
    ("metadata", "labels", MANAGED_BY),
    ("metadata", "annotations", RELEASE_NAME),
    ("metadata", "annotations", RELEASE_NAMESPACE),
)
_FIELDS_NAMED = 5


class ApprovedState(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    uid: str
    # None where only the UID counts: for hooks, and in a script of format 1.
    state: Json | None = Field(default=None, repr=False)
    # The live count, but only if the step changes it. Otherwise anyone may scale meanwhile.
    replicas: int | None = None
    terminating: bool = False

    @classmethod
    def of(cls, resource: Resource, *, scales: bool = False) -> Self:
        live = resource.live
        assert live is not None
        count = value_at(live, REPLICAS)
        return cls(
            uid=live["metadata"]["uid"],
            state=stable_state(
                live, resource.desired, resource.origin.body if resource.origin else None
            ),
            replicas=count if scales and isinstance(count, int) else None,
            terminating="deletionTimestamp" in live["metadata"],
        )

    def is_being_deleted(self, live: Json) -> bool:
        return live["metadata"]["uid"] == self.uid and "deletionTimestamp" in live["metadata"]

    def objection(self, identity: Identity, live: Json | None) -> str:
        """Why `live` is not the approved object in the approved state; empty if it is."""
        if live is None or (self.is_being_deleted(live) and not self.terminating):
            return gone(identity)
        if live["metadata"]["uid"] != self.uid:
            return (
                f"{identity} was replaced by {_authors(entries_of(live))} after the plan was "
                "approved. The new one is left as it is."
            )
        if paths := [each for each in self._changes(live) if self._counts(live, each)]:
            return (
                f"{identity} changed after the plan was approved: {who_changed(live, paths)}. "
                "That change is left as it is."
            )
        return ""

    def was_changed_by(self, manager: str, live: Json | None) -> bool:
        """A removed field has no owner, so it may be anyone's doing."""
        if live is None or live["metadata"]["uid"] != self.uid:
            return False
        return any(
            value_at(live, path) is None or manager in _managers(owners(live, path))
            for path in self._changes(live)
            if self._counts(live, path)
        )

    def _changes(self, live: Json) -> list[Path]:
        if self.state is None:
            return []
        paths = list(differences(self.state, stable_state(live, self.state)))
        scaled = self.replicas not in (None, value_at(live, REPLICAS))
        return [*paths, REPLICAS] if scaled else paths

    def _counts(self, live: Json, path: Path) -> bool:
        if value_at(live, path) is None or not entries_of(live):
            return True
        if path in _OWNERSHIP_MARKS:
            return False
        if path == REPLICAS:
            return not is_autoscaled(live)
        entries = owners(live, path)
        # A new field that nobody owns is a default, as after the plan has updated a CRD.
        if not entries:
            return value_at(self.state, path) is not None
        return not _managers(entries) <= FOLLOWING_MANAGERS


def who_changed(live: Json, paths: list[Path]) -> str:
    """Names fields and their managers, and no value: it may be a secret."""
    named = [
        f"{path_text(path)} was removed"
        if value_at(live, path) is None
        else f"{path_text(path)} was set by {_authors(owners(live, path))}"
        for path in paths[:_FIELDS_NAMED]
    ]
    more = len(paths) - len(named)
    return "; ".join([*named, f"and {more} more"] if more else named)


def gone(identity: Identity) -> str:
    return f"Someone else deleted {identity} while the plan ran."


def created_by(identity: Identity, live: Json) -> str:
    author = _authors(entries_of(live))
    return f"{identity} was created by {author} while the plan ran. It is left as it is."


def _managers(entries: Iterable[Json]) -> set[str]:
    return {each["manager"] for each in entries}


def _authors(entries: list[Json]) -> str:
    """The manager that wrote last. Kubernetes records the program, not the person."""
    people = [each for each in entries if each["manager"] not in FOLLOWING_MANAGERS] or entries
    last = max(reversed(people), key=lambda each: each.get("time") or "", default={})
    when = f" at {last['time'][11:19]} UTC" if last.get("time") else ""
    return f"{last.get('manager') or 'someone else'}{when}"


def is_autoscaled(live: Json) -> bool:
    return any(
        each.get("subresource") == "scale" and not each["manager"].startswith("kubectl")
        for each in owners(live, REPLICAS)
    )
