from typing import Literal

from recovery.steps.base import ObjectStep
from releases.kube.identity import Json


class CreatePrerequisite(ObjectStep):
    """The namespace, or a CRD of the chart's crds/ folder. As under Helm, it comes before the
    release's first record, and the release does not own it."""

    operation: Literal["create_prerequisite"] = "create_prerequisite"
    manifest: Json

    @property
    def description(self) -> str:
        return f"Create {self.identity}, which stays when the release is uninstalled"

    @property
    def listed_as(self) -> str:
        return "create"

    @property
    def irreversible(self) -> bool:
        return True

    @property
    def body(self) -> Json:
        return self.manifest
