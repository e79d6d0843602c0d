"""A rule finds one kind of cause."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from releases.diagnosis.catalogue import Code
from releases.diagnosis.cause import Cause
from releases.diagnosis.inputs import DiagnosisInputs


class Rank(IntEnum):
    """The order in which causes are shown."""

    # Nothing else can be fixed while something keeps retrying.
    HISTORY = auto()
    # Data can still be saved.
    DELETIONS = auto()
    # Not a rule's own rank: it is that of the rule that explains what stopped the attempt.
    STOPPED_THE_ATTEMPT = auto()
    HOOKS = auto()
    REFUSALS = auto()
    WAITING = auto()
    LEFT_BEHIND = auto()


@dataclass(frozen=True)
class Rule:
    rank: Rank
    causes: Callable[[DiagnosisInputs], Iterable[Cause]]
    # The failures in Helm's messages that it accounts for.
    explains: Collection[Code] = ()


def causes_by_rank(rules: Sequence[Rule], inputs: DiagnosisInputs) -> list[Cause]:
    first = {each.problem.code for each in inputs.failures[:1]}

    def rank(rule: Rule) -> Rank:
        return rule.rank if first.isdisjoint(rule.explains) else Rank.STOPPED_THE_ATTEMPT

    return [cause for rule in sorted(rules, key=rank) for cause in rule.causes(inputs)]
