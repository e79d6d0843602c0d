"""What a plan is asked to do, and for which release."""

from dataclasses import dataclass, field

from django.db.models import QuerySet

from access.caller import Caller
from recovery.choices.edits.edit import Edit, Trace
from recovery.models import Plan
from releases.charts.changing import Rendering
from releases.helm.history import RECOVERY_PREFIX
from releases.kube.identity import Json
from releases.models import Cluster, Release, Revision


@dataclass(frozen=True)
class Request:
    """With the choices, all that defines a plan: the worker drafts it again from these."""

    ref: str
    # Empty for the kinds that follow from `target` or `candidate`: finish, go back and adopt.
    goal: str = ""
    target: int | None = None
    candidate: str = ""
    undo: int | None = None
    edits: tuple[Edit, ...] = ()
    create_namespace: bool = False
    # Merged over the target's own.
    values: Json | None = field(default=None, repr=False)
    chart_version: str = ""
    # Whether large numbers in `values` are integers, as from --set.
    exact_integers: bool = False
    # What `with_rendering` adds.
    rendering: Rendering | None = field(default=None, repr=False)
    traces: tuple[Trace, ...] = ()

    @property
    def rerenders(self) -> bool:
        return self.values is not None or bool(self.chart_version)

    @property
    def given(self) -> set[str]:
        names = ("target", "candidate", "undo", "edits", "values", "chart_version")
        given = {name for name in names if getattr(self, name) not in (None, "", ())}
        return given | {"create_namespace"} if self.create_namespace else given


@dataclass(frozen=True)
class Location:
    """Where the release's records are, or would be, and who asks."""

    caller: Caller
    cluster: Cluster
    namespace: str
    name: str
    # None if it has no record.
    release: Release | None
    # The plan that the request undoes, which the caller may see.
    undone: Plan | None = None

    def stored(self) -> list[Revision]:
        """Those that the cluster still has, ascending."""
        history = self.release.loaded_history.values() if self.release else ()
        return [each for each in history if each.deleted_at is None]

    def newest(self) -> Revision | None:
        return next(reversed(self.stored()), None)

    def plans(self) -> QuerySet[Plan]:
        return Plan.objects.defer("script").filter(
            cluster=self.cluster.name, namespace=self.namespace, name=self.name
        )


def is_written_by(plan: int, revision: Revision) -> bool:
    return revision.description.startswith(tuple(f"{RECOVERY_PREFIX}{plan}{it}" for it in ": "))
