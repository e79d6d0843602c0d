"""Sorts plans by what they do, so that an approver reads each kind once. Pure.

Plans have the same shape if they take the same steps on the same kinds and fields, and warn of
the same kinds of thing. All else that their pages show is compared with the first of the shape.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from recovery.models import Plan

_POD_NAMES = re.compile(r"\b[Pp]ods? [a-z0-9.-]+(?:(?:, | and )[a-z0-9.-]+)*")
# What Kubernetes appends to a pod's name: perhaps a template's hash, then five random characters.
_GENERATED = re.compile(r"(?:-[b-df-hj-np-tv-xz0-9]{6,10})?-[b-df-hj-np-tv-xz24-9]{5}(?![\w-])")


@dataclass(frozen=True)
class Fact:
    """One thing that a plan's page says."""

    # What it is about, without names or values.
    topic: tuple[object, ...]
    text: str
    # The text without what is bound to differ: the release's name and namespace, and pods' names.
    general: str
    # The position of the step whose YAML the text is.
    yaml_of: int = 0


def sort_into_shapes(plans: Iterable[Plan]) -> Iterator[tuple[Plan, int, list[str]]]:
    """Each plan with the number of its shape, and how it differs from the first of that shape."""
    examples: dict[object, tuple[int, list[Fact]]] = {}
    for plan in plans:
        facts = list(_facts(plan))
        shape = tuple(fact.topic for fact in facts)
        number, example = examples.setdefault(shape, (len(examples) + 1, facts))
        differences = (line for pair in zip(facts, example, strict=True) for line in _differ(*pair))
        yield plan, number, list(dict.fromkeys(differences))


def _differ(own: Fact, example: Fact) -> Iterator[str]:
    if own.text == example.text or own.general == example.general:
        return
    if not own.yaml_of:
        yield own.text
        return
    theirs, ours = example.text.splitlines(), own.text.splitlines()
    matcher = SequenceMatcher(None, example.general.splitlines(), own.general.splitlines())
    for tag, their_start, their_end, start, end in matcher.get_opcodes():
        if tag != "equal":
            has, lacks = _joined(ours[start:end]), _joined(theirs[their_start:their_end])
            difference = f"has {has} in place of {lacks}" if has and lacks else ""
            difference = difference or (f"also has {has}" if has else f"does not have {lacks}")
            yield f"The YAML of step {own.yaml_of} {difference}"


def _joined(lines: list[str]) -> str:
    return ", ".join(f"`{line.strip()}`" for line in lines)


def _facts(plan: Plan) -> Iterator[Fact]:
    names = sorted({plan.name, plan.namespace}, key=len, reverse=True)
    own_names = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, names))})(?![a-z0-9])")

    def fact(topic: tuple[object, ...], text: str) -> Fact:
        is_sentence = topic[0] not in ("change", "edit", "yaml")
        general = own_names.sub("\0", _without_generated_names(text) if is_sentence else text)
        if topic[0] == "step":
            # The summary has the revision that matters.
            general = re.sub(r"(?i)\brevisions? \d+(?:(?:, | and )\d+)*", "\0", general)
        return Fact(topic, text, general)

    yield fact(("summary", plan.direction, plan.needs_admin), plan.summary)
    for resource in plan.resources:
        name = f"{resource['kind']} {resource['name']}"
        if resource["namespace"] not in ("", plan.namespace):
            name += f" in {resource['namespace']}"
        yield fact(
            ("resource", resource["kind"], resource["action"]), f"{resource['action']} {name}"
        )
        for change in resource["changes"]:
            # An item of a list may be named after the release.
            field = re.sub(r'\[[^"\]]*\]', "[]", change["path"])
            topic = ("change", field, change["immutable"], change["applied"])
            values = f": {_value(change['live'])} becomes {_value(change['target'])}"
            kept = f": {_value(change['live'])} stays"
            yield fact(topic, f"{name}, {change['path']}{values if change['applied'] else kept}")
    for edit in plan.choices.get("edits", ()):
        values = f"{_value(edit['before'])} becomes {_value(edit['after'])}"
        yield fact(("edit",), f"Edit of {edit['resource']}, {edit['path']}: {values}")
    sentences = {
        **plan.impact,
        "will_fail_again": plan.will_fail_again,
        "still_differs": plan.still_differs,
    }
    for kind in sorted(sentences):
        yield from (fact((kind,), sentence) for sentence in sentences[kind])
    yield fact(("outcome", plan.outcome.get("condition")), "")
    for finding in plan.outcome.get("findings", ()):
        yield fact(("finding", finding["rule"], finding["severity"]), finding["evidence"])
    for step in plan.steps.all():
        yield fact(("step", step.operation, step.irreversible), step.description)
        # A recreated object is its old self with the changes above.
        manifest = "" if step.operation == "recreate" else step.manifest
        yield replace(fact(("yaml",), manifest), yaml_of=step.position)


def _without_generated_names(sentence: str) -> str:
    return _POD_NAMES.sub(lambda names: _GENERATED.sub("", names[0]), sentence)


def _value(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
