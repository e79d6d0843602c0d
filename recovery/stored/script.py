"""All that a worker needs to carry out a plan, sealed in the plan's row."""

import json
import zlib
from dataclasses import asdict, dataclass, field

from pydantic import BaseModel, TypeAdapter

from audit.keyring import KeyProblem, seal, unseal
from audit.keys import current_keys
from recovery.choices.edits.edit import Edit, Trace
from recovery.steps.await_hook import AwaitHook
from recovery.steps.base import StepSpec
from recovery.steps.registry import STEP
from recovery.steps.run_hook import RunHook
from recovery.steps.shown import Shown
from recovery.stored.older_formats import from_format1, from_format2
from releases.charts.changing import RenderFacts
from releases.compare.result import Subject
from releases.compare.target import Origin, Target
from releases.helm.manifest import Document, documents_in
from releases.helm.record import Record
from releases.kube.fields import Path
from releases.kube.identity import Json

FORMAT = 3

_EDITED = TypeAdapter(dict[int, tuple[Path, ...]])
# The documents of these are those of their record's manifest.
_IN_RECORD = (Origin.REVISION, Origin.UPLOADED_RECORD, Origin.RENDERED)


class Rendered(BaseModel):
    """What Helm was asked to render for the plan. The render itself is the subject's target."""

    values: Json | None = None
    chart_version: str = ""
    exact_integers: bool = False
    facts: RenderFacts | None = None
    traces: tuple[Trace, ...] = ()


class UnreadableScript(Exception):
    pass


@dataclass(frozen=True)
class Script:
    digest: str
    steps: tuple[StepSpec, ...]
    # As it was when the plan was proposed: the plan's own revision must not become part of it.
    subject: Subject = field(repr=False)
    format: int = FORMAT
    # As the proposer gave them. Their values may be secret, so the plan's row has only masked ones.
    edits: tuple[Edit, ...] = ()
    # Empty before format 3.
    rendered: Rendered = field(default_factory=Rendered, repr=False)
    shown: Shown = field(default_factory=Shown, repr=False)

    def hook_positions(self) -> dict[int, int]:
        """For each step that runs a hook, the hook's position in the record."""
        steps = enumerate(self.steps, 1)
        return {at: step.hook for at, step in steps if isinstance(step, RunHook | AwaitHook)}

    def sealed(self) -> bytes:
        subject = self.subject
        content = {
            "format": FORMAT,
            "digest": self.digest,
            "steps": [step.model_dump() for step in self.steps],
            "name": subject.name,
            "namespace": subject.namespace,
            "base": [_without_templates(record) for record in subject.base],
            "last_good": subject.last_good and _without_templates(subject.last_good),
            **_target_as_json(subject.target),
            "rendered": self.rendered.model_dump(mode="json"),
            "shown": self.shown.model_dump(),
            "edits": [asdict(each) for each in self.edits],
        }
        return seal(zlib.compress(json.dumps(content).encode(), 1))

    @classmethod
    def unsealed(cls, sealed: bytes) -> "Script":
        # A worker without keys is no fault of the plan's, so that stays a KeyProblem.
        current_keys()
        try:
            return cls._of(json.loads(zlib.decompress(unseal(sealed))))
        except KeyProblem as problem:
            raise UnreadableScript(str(problem)) from None
        except (zlib.error, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UnreadableScript(f"It is damaged ({type(error).__name__}).") from None

    @classmethod
    def _of(cls, content: Json) -> "Script":
        if (format := content["format"]) not in range(1, FORMAT + 1):
            raise UnreadableScript(
                f"It has format {format!r}, and this version of Refloat reads formats 1 to "
                f"{FORMAT}. Was it proposed with a newer version?"
            )
        steps = from_format1(content["steps"]) if format == 1 else content["steps"]
        steps = from_format2(steps) if format <= 2 else steps
        subject = Subject(
            content["name"],
            content["namespace"],
            _target_of(content),
            tuple(Record(raw) for raw in content["base"]),
            Record(content["last_good"]) if content["last_good"] else None,
        )
        edits = tuple(Edit(**each) for each in content.get("edits", ()))
        typed = tuple(map(STEP.validate_python, steps))
        shown = Shown.model_validate(content.get("shown", {}))
        rendered = Rendered.model_validate(content.get("rendered", {}))
        return cls(content["digest"], typed, subject, format, edits, rendered, shown)


def _target_as_json(target: Target) -> Json:
    return {
        "origin": target.origin,
        "target": target.record.raw if target.record and not target.is_candidate else None,
        "candidate": [] if target.origin in _IN_RECORD else [it.body for it in target.documents],
        "unedited": target.revision
        and target.is_user_supplied
        and _without_templates(target.revision),
        "typed": target.typed,
        "edited": _EDITED.dump_python(dict(target.edited), mode="json"),
    }


def _target_of(content: Json) -> Target:
    """Format 1 has only `target` and `candidate`."""
    record = Record(content["target"]) if content["target"] else None
    origin = Origin(content.get("origin") or (Origin.REVISION if record else Origin.CANDIDATE))
    documents = tuple(Document(body) for body in content["candidate"])
    if record and origin in _IN_RECORD:
        documents = documents_in(record.manifest)
    revision = Record(content["unedited"]) if content.get("unedited") else record
    edited = _EDITED.validate_python(content.get("edited", {}))
    return Target(
        origin,
        documents,
        record,
        revision if origin in (Origin.REVISION, Origin.RENDERED) else None,
        edited,
        content.get("typed", ""),
    )


def _without_templates(record: Record) -> Json:
    chart = record.raw.get("chart") or {}
    return {**record.raw, "chart": {key: chart.get(key) for key in ("metadata", "values")}}
