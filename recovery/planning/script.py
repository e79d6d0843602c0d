"""All that a worker needs to carry out a plan, sealed in the plan's row."""

import json
import zlib
from dataclasses import asdict, dataclass, field

from audit.keyring import seal, unseal
from recovery.steps import Operation, StepSpec
from releases.compare.result import Subject
from releases.helm.manifest import Document, parse_manifest
from releases.helm.record import Record
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json

FORMAT = 1


@dataclass(frozen=True)
class Script:
    digest: str
    steps: tuple[StepSpec, ...]
    # As it was when the plan was proposed: the plan's own revision must not become part of it.
    subject: Subject = field(repr=False)

    def sealed(self) -> bytes:
        subject = self.subject
        content = {
            "format": FORMAT,
            "digest": self.digest,
            "steps": [asdict(step) for step in self.steps],
            "name": subject.name,
            "namespace": subject.namespace,
            "base": [_without_templates(record) for record in subject.base],
            "last_good": subject.last_good and _without_templates(subject.last_good),
            "target": subject.target and subject.target.raw,
            "candidate": [] if subject.target else [each.body for each in subject.documents],
        }
        return seal(zlib.compress(json.dumps(content).encode(), 1))

    @classmethod
    def unsealed(cls, sealed: bytes) -> "Script":
        content = json.loads(zlib.decompress(unseal(sealed)))
        target = Record(content["target"]) if content["target"] else None
        candidate = [Document(body) for body in content["candidate"]]
        subject = Subject(
            name=content["name"],
            namespace=content["namespace"],
            documents=tuple(parse_manifest(target.manifest) if target else candidate),
            base=tuple(Record(raw) for raw in content["base"]),
            last_good=Record(content["last_good"]) if content["last_good"] else None,
            target=target,
        )
        return cls(content["digest"], tuple(_step(each) for each in content["steps"]), subject)


def _without_templates(record: Record) -> Json:
    chart = record.raw.get("chart") or {}
    return {**record.raw, "chart": {key: chart.get(key) for key in ("metadata", "values")}}


def _step(fields: Json) -> StepSpec:
    typed = {
        "operation": Operation(fields["operation"]),
        "identity": fields["identity"] and Identity(**fields["identity"]),
        "api": fields["api"] and ApiResource(**fields["api"]),
    }
    return StepSpec(**{**fields, **typed})
