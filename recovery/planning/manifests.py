"""The masked YAML of what each step creates or deletes, for the approver to read. Pure."""

from collections.abc import Sequence

from recovery.choices.choices import Choices
from recovery.planning.hooks import Schedule
from recovery.steps.base import DeletingStep, StepSpec
from releases.compare.display import as_text
from releases.compare.objects import essence
from releases.compare.result import Comparison
from releases.compare.supplied import masked_document
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import secrets_of


def step_manifests(
    comparison: Comparison, schedule: Schedule, steps: Sequence[StepSpec], choices: Choices
) -> list[str]:
    """One for each step; empty where it neither creates nor deletes."""
    resources = {each.identity: each for each in comparison.resources}
    leftovers = {each.identity: essence(each.live) for each in schedule.leftovers if each.live}
    subject = comparison.subject

    def text(step: StepSpec) -> str:
        resource = resources.get(step.identity) if step.identity else None
        if step.skipped:
            return ""
        if isinstance(step, DeletingStep):
            if old := leftovers.get(step.identity):
                return as_text(mask_object(old, secrets_of(subject.stored_records, [old])))
            return resource.live_text if resource else ""
        body: Json | None = step.body
        if resource and body is not None and (new := choices.replacement(resource)):
            return resource.text_of(new.result)
        if resource and body is not None and body == resource.desired:
            return resource.target_text
        return as_text(body and masked_document(subject, body))

    return [text(step) for step in steps]
