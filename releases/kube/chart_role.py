"""The role that Refloat's chart gave the pod's own account, and which value would widen it."""

import os
from dataclasses import dataclass

_READS = ("get", "list", "watch")


@dataclass(frozen=True)
class ChartRole:
    mode: str
    # Empty means all.
    namespaces: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls) -> "ChartRole | None":
        mode = os.environ.get("REFLOAT_CHART_RBAC_MODE")
        namespaces = os.environ.get("REFLOAT_CHART_NAMESPACES", "").split(",")
        return cls(mode, tuple(filter(None, namespaces))) if mode else None

    def changes_for(self, verb: str, group: str, namespace: str) -> list[str]:
        """What to do to the chart's values, so that the account may do this."""
        if verb == "impersonate":
            return ["set `cluster.impersonate=true`"]
        changes = []
        if self.mode != "recovery" and verb not in _READS:
            changes.append("set `rbac.mode=recovery`")
        if verb == "escalate":
            changes.append("set `rbac.escalate=true`")
        if self.namespaces and not namespace:
            return [*changes, "add a rule to `rbac.clusterRules`"]
        if self.namespaces and namespace not in self.namespaces:
            changes.append(f"add `{namespace}` to `cluster.namespaces`")
        if not changes and self.mode != "recovery":
            if group:
                return [f"add `{group}` to `rbac.readGroups`"]
            return ["add a rule to `rbac.clusterRules`"]
        return changes
