"""Which requests a client may send when its cluster is confined to some namespaces."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote

_PATH = re.compile(r"(?P<root>/api/[^/]+|/apis/[^/]+/[^/]+)/(?P<rest>.+)")


@dataclass(frozen=True)
class Confinement:
    """A cluster-scoped object is in nobody's namespace, and diagnosis needs nodes and storage
    classes. So those may always be read, and only writing them is a setting."""

    cluster: str
    # "*" stands for all.
    namespaces: frozenset[str]
    writes_cluster_scoped: bool

    def why_outside(self, namespace: str, *, writes: bool) -> str:
        """Empty if it is inside. No namespace stands for cluster-scoped."""
        allow = f"An admin can allow it: `refloat cluster add {self.cluster} --update"
        if not namespace:
            if self.writes_cluster_scoped or not writes:
                return ""
            return (
                f"Cluster {self.cluster} is confined to namespaces, so Refloat writes no "
                f"cluster-scoped resource there. {allow} --cluster-scoped`. If Refloat's chart "
                "added the cluster, add a rule to `rbac.clusterRules` instead."
            )
        if not self.namespaces.isdisjoint((namespace, "*")):
            return ""
        return (
            f"Namespace {namespace} is outside those that cluster {self.cluster} is confined to. "
            f"{allow} --reach {namespace}`."
        )

    def why_refused(
        self, path: str, *, writes: bool, is_namespaced: Callable[[str, str], bool]
    ) -> str:
        """`is_namespaced` takes an API version's path and a resource's plural name."""
        if not (found := _PATH.fullmatch(path)):
            # Discovery, schemas and the version.
            return self.why_outside("", writes=writes)
        plural, *rest = map(unquote, found["rest"].split("/"))
        if plural == "namespaces" and rest:
            is_the_namespace = len(rest) == 1
            return self.why_outside(rest[0], writes=writes) or self.why_outside(
                "", writes=writes and is_the_namespace
            )
        lists_all = not rest and not writes and "*" not in self.namespaces
        if lists_all and is_namespaced(found["root"], plural):
            return f"Cluster {self.cluster} is confined, so not all its {plural} are read."
        return self.why_outside("", writes=writes)
