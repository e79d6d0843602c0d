"""Deploy a revision's chart again, rendered by Helm with other values or in another version."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from access.refusals import BadInput
from recovery.choices.available import ReleaseComparison
from recovery.choices.choices import Choices
from recovery.goals.deploy import as_next_revision
from recovery.goals.goal import Goal, Hooks
from recovery.goals.request import Location, Request
from recovery.goals.revision import requested_revision, shortened
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Direction
from releases.charts.changing import RenderFacts
from releases.compare.record_size import size_blocker
from releases.compare.result import Resource
from releases.kube.identity import Identity, Json
from releases.observe import subject_of

MAX_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Rerender(Goal):
    name = "deploy"
    direction = Direction.FORWARD
    takes = frozenset({"target", "values", "chart_version"})

    number: int
    facts: RenderFacts

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        release, revision = requested_revision(request, location)
        stored = subject_of(release, revision.number)
        assert request.rendering is not None
        target = request.rendering.target
        assert target.record is not None
        target = replace(target, record=as_next_revision(target.record, stored))
        if too_large := size_blocker(target):
            raise BadInput(too_large)
        return cls(
            subject=replace(stored, target=target),
            hooks=Hooks("upgrade"),
            number=revision.number,
            facts=request.rendering.facts,
        )

    @property
    def title(self) -> str:
        return f"Deploy {self._what}"

    @property
    def description(self) -> str:
        return f"deployed {self._what}"

    @property
    def _what(self) -> str:
        facts, changed = self.facts, [it.path for it in self.facts.values if not it.is_default]
        parts = [f"chart {facts.version}"] if facts.version != facts.old_version else []
        if changed:
            parts.append(
                f"a new {changed[0][:80]}" if len(changed) == 1 else f"{len(changed)} new values"
            )
        return f"revision {self.number} {'with ' if parts else 'again'}{' and '.join(parts)}"

    def restarts_for(self, workload: Identity, config: Resource) -> bool:
        """As with Helm, only the chart restarts pods. But its checksum may have had to stay."""
        return str(workload) in self.facts.keep_checksum and super().restarts_for(workload, config)

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        sentences = value_sentences([asdict(each) for each in self.facts.values])
        yield from ((Topic.WARNINGS, each) for each in (*sentences, *self.facts.warnings))


def value_sentences(changes: Sequence[Json]) -> list[str]:
    """For chat and the terminal. A plan's page has a table instead."""
    sentences = []
    for each in changes[:MAX_NAMED]:
        what = "The chart's default" if each["is_default"] else "The value"
        before, after = shortened(each["before"]), shortened(each["after"])
        sentences.append(f"{what} {each['path']} changes from {before} to {after}.")
    more = len(changes) - MAX_NAMED
    return sentences + [f"{more} more values or defaults change."] * (more > 0)
