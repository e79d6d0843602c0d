"""Edit a field: edit fields of a revision, see the verdicts again, and propose.

An edit's value may be a secret, so the edits made so far travel in the form, never in the URL.
"""

import json
from dataclasses import asdict, replace
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods
from pydantic import TypeAdapter, ValidationError

from access.caller import caller_of
from access.refusals import BadInput, Conflict, Refusal
from access.roles import Role
from recovery.choices.edits.applying import Editable, apply_edits, editables, find_editable
from recovery.choices.edits.edit import Edit
from recovery.choices.edits.paths import parse_path
from recovery.planning.suggested_edits import suggested_edits
from recovery.proposing import propose_plan
from releases.compare.result import Subject
from releases.compare.supplied import masked_document
from releases.helm.manifest import dump_yaml
from releases.helm.yamlreader import BadYaml, Budget, read_yaml
from releases.kube.client import KubeError
from releases.kube.fields import leaves, path_text, value_at
from releases.mirror.queries import find_release
from releases.observe import subject_of
from web.pages.choices import chosen_in
from web.pages.middleware import as_refusal
from web.pages.proposals import preview
from web.pages.release import switch_controller
from web.pages.responses import Context, respond, revision_in

MAX_LISTED_FIELDS = 500

_EDITS = TypeAdapter(list[Edit])
_NOT_EDITABLE = ("kind", "metadata.name", "metadata.namespace")


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    caller = caller_of(request)
    release = find_release(caller, f"{cluster}/{namespace}/{name}")
    caller.require(Role.OPERATOR, cluster, namespace)
    target = revision_in(request, "target") or release.revision
    subject = subject_of(release, target)
    typed = (request.POST if request.method == "POST" else request.GET).copy()
    edits, refusal = _read_edits(request.POST.get("edits", "[]")), None
    try:
        if request.POST.get("do") == "propose" and (typed.get("path") or typed.get("value")):
            typed["do"] = "add"
            edits = _changed(edits, typed, subject)
            raise Conflict(
                "You had typed an edit without adding it, so nothing was proposed. It is added "
                "now. Read the outcome, then propose."
            )
        if request.POST.get("do") == "propose":
            chosen = chosen_in(request.POST)
            plan = propose_plan(
                caller=caller, ref=release.ref, target=target, edits=edits, **chosen
            )
            return redirect(plan)
        if request.POST.get("do") in ("pause", "resume"):
            switch_controller(request, caller, release)
        elif request.method == "POST":
            edits = _changed(edits, typed, subject)
    except (Refusal, KubeError) as error:
        refusal = as_refusal(error)
    whole = f"{reverse('release', args=(cluster, namespace, name))}?target={target}&"
    context = preview(request, page_url=whole, ref=release.ref, target=target, edits=edits)
    compared = context.get("compared")
    suggestions = suggested_edits(compared) if compared else []
    troubled = [each.key for each in context.get("unfixable", ())]
    context |= _fields(subject, typed.get("resource", ""), troubled)
    context |= {
        "release": release,
        "target": target,
        "typed": typed,
        "hidden": [("edits", _written(edits))],
        "propose_label": "Propose with these edits",
        "suggestions": [(each.description, _written([each.edit])) for each in suggestions],
        "all_suggested": _written([each.edit for each in suggestions]),
        "has_edits": bool(edits),
    }
    return respond(request, "edit", context, refusal=refusal)


def _changed(edits: list[Edit], form: QueryDict, subject: Subject) -> list[Edit]:
    """The edits after the button that was pressed. A new edit of a field replaces the old one."""
    if "drop" in form:
        return [each for at, each in enumerate(edits) if str(at) != form["drop"]]
    new = _read_edits(form.get("suggested", "[]"))
    if form.get("do") == "add":
        new.append(_typed_edit(form, subject))
    everything = editables(subject.target, subject.namespace)
    new = [replace(it, resource=find_editable(it.resource, everything).identity.key) for it in new]
    replaced = {(each.resource, each.path) for each in new}
    edits = [*(each for each in edits if (each.resource, each.path) not in replaced), *new]
    # The page lists them as they are applied: resource by resource.
    resources = [each.resource for each in edits]
    edits.sort(key=lambda each: resources.index(each.resource))
    apply_edits(subject, edits)
    if new:
        form.update({"path": "", "value": "", "as": ""})
    return edits


def _typed_edit(form: QueryDict, subject: Subject) -> Edit:
    editable = find_editable(form.get("resource", ""), editables(subject.target, subject.namespace))
    masked = masked_document(subject, editable.document.body)
    path = parse_path(form.get("path", ""), masked)
    key, how, text = editable.identity.key, form.get("as"), form.get("value", "")
    if how in ("remove", "quote"):
        return Edit(key, path_text(path), quote=how == "quote")
    # A browser sends each line break as CR LF.
    text = text.replace("\r\n", "\n")
    text = text if "\n" in text.strip() else text.strip()
    if how == "text" or (how != "yaml" and isinstance(value_at(masked, path), str)):
        return Edit(key, path_text(path), text)
    try:
        value = read_yaml(text, Budget())
    except BadYaml as error:
        raise BadInput(f"The value is not valid YAML: {error}.") from None
    if value is None:
        raise BadInput("Type a value, or choose to remove the field.")
    return Edit(key, path_text(path), value)


def _fields(subject: Subject, asked: str, troubled: list[str]) -> Context:
    """The resource that is being edited, with its fields."""
    everything = editables(subject.target, subject.namespace)
    if not everything:
        return {}

    def rank(each: Editable) -> tuple[bool, bool]:
        has_pods = value_at(each.document.body, ("spec", "template")) is not None
        return each.identity.key not in troubled, not has_pods

    selected = find_editable(asked, everything) if asked else min(everything, key=rank)
    masked = masked_document(subject, selected.document.body)
    fields = [(path_text(path), _one_line(value_at(masked, path))) for path in leaves(masked)]
    return {
        "editables": everything,
        "selected": selected,
        "fields": [each for each in fields if each[0] not in _NOT_EDITABLE][:MAX_LISTED_FIELDS],
        "document": dump_yaml(masked),
    }


def _one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:80]


def _read_edits(text: str) -> list[Edit]:
    try:
        return _EDITS.validate_json(text)
    except ValidationError:
        raise BadInput("The form's edits cannot be read. Open the page again.") from None


def _written(edits: list[Edit]) -> str:
    return json.dumps([asdict(each) for each in edits])
