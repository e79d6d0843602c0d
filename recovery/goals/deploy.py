"""Deploy the record that `helm upgrade --dry-run=server -o json` prints as the next revision."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from access.refusals import BadInput
from recovery.choices.available import ReleaseComparison
from recovery.choices.choices import Choices
from recovery.goals.goal import Goal, Hooks
from recovery.goals.request import Location, Request
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Direction
from releases.candidates import candidate_subject, find_candidate
from releases.compare.record_size import size_blocker
from releases.compare.result import Subject
from releases.compare.target import Origin, Target
from releases.helm.chart_files import crds_of
from releases.helm.manifest import ManifestError, documents_in
from releases.helm.record import Record
from releases.helm.upload import DRY_RUN_COMMAND
from releases.kube.fields import value_at


@dataclass(frozen=True, kw_only=True)
class Deploy(Goal):
    name = "deploy"
    direction = Direction.FORWARD
    needs = frozenset({"candidate"})
    takes = frozenset({"create_namespace"})
    may_install = True

    chart: str
    # Whether the release got another revision after the dry-run.
    is_outdated: bool

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        checked = candidate_subject(find_candidate(location.caller, request.candidate))
        if (uploaded := checked.target.record) is None:
            command = DRY_RUN_COMMAND.replace("RELEASE", location.name)
            raise BadInput(
                "This candidate has no chart and values, so it can only be checked. To deploy, "
                f"upload the output of `{command.replace('NAMESPACE', location.namespace)}`."
            )
        record = as_next_revision(uploaded, checked)
        operation, newest = _operation(uploaded, checked), location.newest()
        try:
            definitions = crds_of(record) if operation == "install" else ()
        except ManifestError as error:
            raise BadInput(str(error)) from None
        documents = documents_in(record.manifest)
        target = Target(Origin.UPLOADED_RECORD, documents, record, definitions=definitions)
        if too_large := size_blocker(target):
            raise BadInput(too_large)
        base = checked.base
        return cls(
            subject=Subject(checked.name, checked.namespace, target, base, checked.last_good),
            hooks=Hooks(operation),
            chart=" ".join(f"{record.chart_name} {record.chart_version}".split())[:120],
            is_outdated=bool(base and newest and uploaded.version != newest.number + 1),
            creates_namespace=request.create_namespace,
        )

    @property
    def title(self) -> str:
        return f"{'Deploy' if self.subject.base else 'Install'} the uploaded chart {self.chart}"

    @property
    def description(self) -> str:
        return f"deployed the uploaded chart {self.chart}"

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        yield (
            Topic.WARNINGS,
            "The proposer uploaded this chart, its values and its manifest. Refloat cannot check "
            "that they match each other or your repository. Commit the same change, or the next "
            "upgrade undoes it.",
        )
        yield (
            Topic.UNCHECKED,
            "A dry-run's output does not hold Helm's `--labels`, so the new revision gets none "
            "that the release does not have already.",
        )
        record = self.subject.target.record
        dependencies = value_at(record and record.raw, ("chart", "metadata", "dependencies"))
        if dependencies and self.hooks.operation == "install":
            yield (
                Topic.UNCHECKED,
                "A dry-run's output does not hold the crds/ folders of subcharts. If they have "
                "any, create those CRDs first.",
            )
        if self.is_outdated:
            yield (
                Topic.WARNINGS,
                "The dry-run was not made against the newest revision. What the chart reads from "
                "the cluster or from `.Release` may be out of date.",
            )


def _operation(uploaded: Record, subject: Subject) -> str:
    """As Helm would. But while a revision is pending, only an install can be dry-run."""
    statuses = {each.status for each in subject.base}
    was_installed = subject.last_good is not None or bool(statuses & {"deployed", "superseded"})
    is_install = not subject.base or (uploaded.status == "pending-install" and not was_installed)
    return "install" if is_install else "upgrade"


def as_next_revision(uploaded: Record, subject: Subject) -> Record:
    info = dict(uploaded.raw["info"])
    if subject.base:
        # A dry-run of an install has its own date, which would read as a new installation.
        info["first_deployed"] = subject.base[-1].raw["info"].get("first_deployed", "")
    hooks = [
        {**each, "last_run": {"phase": ""}} for each in uploaded.raw.get("hooks") or () if each
    ]
    return Record({**uploaded.raw, "namespace": subject.namespace, "info": info, "hooks": hooks})
