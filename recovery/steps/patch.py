from typing import Literal, Self

from recovery.steps.approved import ApprovedState
from recovery.steps.base import ConditionalStep
from releases.compare import result
from releases.compare.drift import REPLICAS
from releases.compare.objects import essence
from releases.kube.client import Write
from releases.kube.fields import differences, path_text, value_at


class Patch(ConditionalStep):
    not_in_digest = frozenset({"write", "changes", "owned_by_others"})

    operation: Literal["patch"] = "patch"
    # As it passed its dry-run. None in a script of format 1, which did not store it.
    write: Write | None
    # The paths that it changes.
    changes: tuple[str, ...] = ()
    # The replica count that it sets, if it changes that.
    scales_to: int | None = None
    take_fields: bool = False
    kept: tuple[str, ...] = ()
    owned_by_others: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, resource: result.Resource, patch: result.Patch, *, take_fields: bool, at_once: bool
    ) -> Self:
        assert resource.live is not None
        paths = list(differences(essence(resource.live), essence(patch.result)))
        count = value_at(patch.result, REPLICAS)
        scales = REPLICAS in paths and isinstance(count, int)
        return cls.on(
            resource,
            before=ApprovedState.of(resource, scales=scales),
            write=patch.write,
            changes=[path_text(each) for each in paths if each != REPLICAS],
            scales_to=count if scales else None,
            take_fields=take_fields,
            kept=patch.kept,
            owned_by_others=patch.left,
            follows_at_once=at_once,
        )

    @property
    def description(self) -> str:
        text = f"Patch {self.identity}"
        if unchanged := (*self.kept, *self.owned_by_others):
            text += f", keeping its live {', '.join(unchanged)}"
        return f"{text}, taking fields from their other managers" if self.take_fields else text
