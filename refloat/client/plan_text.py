"""A plan or a batch as lines: all that an approver must read, and how it ended."""

import json

from refloat.client.names import Job
from refloat.client.printing import Lines, bullet, bullets, field, paint, section, state, table
from refloat.client.release_text import change_lines, resource_name
from refloat.client.server import Json

_IMPACT_LABELS = {"unchecked": "Not checked", "warnings": "Warning"}


_BRIEF_CHANGES = 5


def job_lines(job: Job, answer: Json, *, whole: bool = False) -> Lines:
    """Without `whole`, it leaves out the manifests and most of a long list of changes."""
    yield field(
        job.kind.capitalize(), paint(f"{job}  {answer.get('release', '')}".strip(), bold=True)
    )
    yield field("State", state(answer["state"]))
    yield field("Summary", paint(answer["summary"]))
    via = f" through {answer['via']}" if answer.get("via") else ""
    yield field("Proposer", paint(f"{answer['proposer']}{via}: {answer['reason']}"))
    approvers = ", ".join(each["approver"] for each in answer["approvals"]) or "none"
    yield field("Approvals", paint(f"{approvers} ({answer['approvals_needed']} needed)"))
    if answer["digest"]:
        yield field("Digest", paint(answer["digest"]))
    yield field("Page", paint(answer["url"]))
    yield from (_batch_lines(answer, whole) if job.kind == "batch" else _plan_lines(answer, whole))
    others = (
        f"Plan {it['id']} by {it['proposer']} is {it['state']}. {it['summary']}"
        for it in answer.get("open_plans", ())
    )
    yield from bullets("Other open plans for this release", others, "yellow")
    comments = (f"{each['author']}: {each['text']}" for each in answer.get("comments", ()))
    yield from bullets("Comments", comments)
    yield from section("Result", result_lines(answer))
    if not whole:
        yield from ("", paint(f"For every change and manifest, run: refloat show {job}"))


def result_lines(answer: Json) -> Lines:
    for deviation in (answer.get("outcome") or {}).get("deviations", ()):
        yield from bullet(f"Not as planned: {deviation}", "yellow")
    for problem in filter(None, (answer["error"], *answer.get("stale_changes", ()))):
        yield from bullet(problem, "red")
    if answer["state"] == "succeeded" and answer.get("revision"):
        yield from bullet(f"It wrote revision {answer['revision']}.")
    if observed := (answer.get("outcome") or {}).get("observed"):
        unknown = "Refloat could not check whether the release serves."
        yield from bullet(unknown if observed == "unknown" else f"The release is now {observed}.")
    if pull := answer.get("pull_request"):
        yield from bullet(f"Its pull request is {pull['state']}: {pull['url']}")
    elif (fix := answer.get("fix")) and fix["state"] in ("open", "undone"):
        yield from bullet(f"The next deploy undoes this. {' '.join(fix['lines'])}", "yellow")
        yield from bullet(f"To commit it, run: refloat pull-request {answer['id']}")


def _plan_lines(plan: Json, whole: bool) -> Lines:
    if earlier := plan["rejected_before"]:
        yield from bullets(
            f"Plan {earlier['id']} came before this one", [earlier["error"]], "yellow"
        )
    yield from bullets("Firing now", filter(None, [plan["firing"]]), "red")
    edits = (
        f"{it['resource']} {it['path']}: {json.dumps(it['before'])} becomes "
        f"{json.dumps(it['after'])}. {it['note']}"
        for it in plan["choices"].get("edits", ())
    )
    yield from bullets("Edits", edits)
    yield from section("Changes", _changes(plan["resources"], plan["release"], whole))
    secrets = (
        f"{it['resource']}: "
        + (f"{', '.join(it['changed'])} change." if it["changed"] else "none changes.")
        for it in plan.get("secret_changes", ())
    )
    yield from bullets("Secret values", secrets)
    yield from section("Expected outcome", _outcome(plan["outcome"]))
    found = {finding["evidence"] for finding in plan["outcome"].get("findings", ())}
    impact = (
        f"{_IMPACT_LABELS.get(topic, topic.capitalize())}: {sentence}"
        for topic, sentences in plan["impact"].items()
        for sentence in sentences
        if sentence not in found
    )
    yield from bullets("Impact", impact)
    yield from bullets("Will fail again", plan["will_fail_again"], "yellow")
    yield from bullets("Still differs afterwards", plan["still_differs"], "yellow")
    yield from section("Steps", _steps(plan["steps"], whole))


def _changes(resources: list[Json], ref: str, whole: bool) -> Lines:
    for resource in resources:
        yield f"  {paint(resource['action'], bold=True)} {paint(resource_name(resource, ref))}"
        changes = sorted(resource["changes"], key=lambda it: not it["immutable"])
        for change in changes if whole else changes[:_BRIEF_CHANGES]:
            yield from change_lines(change, indent=4)
        if not whole and len(changes) > _BRIEF_CHANGES:
            yield f"    And {len(changes) - _BRIEF_CHANGES} more."


def _outcome(outcome: Json) -> Lines:
    if outcome.get("condition"):
        yield f"  Condition: {state(outcome['condition'])}"
    for finding in outcome.get("findings", ()):
        yield from bullet(f"{finding['severity']}: {finding['evidence']}", "yellow")


def _steps(steps: list[Json], whole: bool) -> Lines:
    no_return = next((step for step in steps if step["irreversible"]), None)
    for step in steps:
        notes = [] if step["state"] == "pending" else [f"[{state(step['state'])}]"]
        if step is no_return:
            notes.append(paint("(point of no return)", "red"))
        yield " ".join([f"  {step['position']:>2}.", paint(step["description"]), *notes])
        # A recreated object is its old self with the changes above.
        if whole and step["state"] == "pending" and step["operation"] != "recreate":
            yield from (f"        {paint(line)}" for line in step["manifest"].splitlines())


def _batch_lines(batch: Json, whole: bool) -> Lines:
    for shape in batch["shapes"]:
        example, count = shape["example"], len(shape["plans"])
        alike = f", and {count - 1} more like it" if count > 1 else ""
        yield ""
        yield paint(f"== Plan {example['id']} for {example['release']}{alike} ==", bold=True)
        yield paint(example["summary"])
        yield from _plan_lines(example, whole)
        differences = (
            f"{each['release']}: {difference}"
            for each in shape["plans"]
            for difference in each["differences"]
        )
        yield from bullets("How the others differ", differences)
    rows = (
        (
            each["id"],
            each["release"],
            each["state"],
            "canary" if each["canary"] else "",
            each["error"],
        )
        for each in batch["plans"]
    )
    yield from section(
        "Plans", table(("PLAN", "RELEASE", "STATE", "ROLE", "ERROR"), rows, indent=2)
    )
    left_out = (f"{each['release']}: {each['reason']}" for each in batch["left_out"])
    yield from bullets("Left out", left_out, "yellow")
