"""How a workload's controller replaces pods."""

import math
from dataclasses import dataclass
from typing import Self

from releases.kube.fields import mapping_at, number_at
from releases.kube.identity import Json


@dataclass(frozen=True, slots=True)
class Strategy:
    # False under OnDelete, and while a Deployment is paused.
    rolls: bool = True
    stops_all_first: bool = False
    # Each a number of pods, or a percentage.
    max_unavailable: object = 1
    # None for a kind that rounds `max_unavailable` up, whatever its surge.
    max_surge: object = None
    partition: int = 0

    @classmethod
    def of(cls, workload: Json | None) -> Self:
        spec = mapping_at(workload, "spec")
        strategy = mapping_at(spec, "strategy") or mapping_at(spec, "updateStrategy")
        rolling = mapping_at(strategy, "rollingUpdate")
        is_deployment = mapping_at(workload).get("kind") == "Deployment"
        return cls(
            rolls=strategy.get("type") != "OnDelete" and not spec.get("paused"),
            stops_all_first=strategy.get("type") == "Recreate",
            max_unavailable=rolling.get("maxUnavailable", "25%" if is_deployment else 1),
            max_surge=rolling.get("maxSurge", "25%") if is_deployment else None,
            partition=number_at(rolling, "partition"),
        )

    def surge(self, wanted: int) -> int:
        """How many new pods it starts beside all the old ones."""
        return math.ceil(_share(self.max_surge, wanted))

    def unavailable(self, wanted: int) -> int:
        """How many pods it stops before it waits for a new one to be ready."""
        if self.stops_all_first:
            return wanted
        if self.max_surge is None:
            return math.ceil(_share(self.max_unavailable, wanted))
        # The controller makes it one if neither limit would let a rollout start.
        return math.floor(_share(self.max_unavailable, wanted)) or int(not self.surge(wanted))


def _share(limit: object, whole: int) -> float:
    if isinstance(limit, str) and limit.removesuffix("%").isdecimal():
        return int(limit.removesuffix("%")) * whole / 100
    return limit if isinstance(limit, int) else 0
