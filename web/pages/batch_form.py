"""Proposing a batch, from a group of failures or from a selection."""

import json
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from access.caller import Caller, caller_of
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery import proposing_batches
from recovery.batches.models import BatchDirection
from recovery.choices.available import OTHER_FIELDS
from recovery.choices.edits.edit import Edit
from releases.failures import failing_like, failure_groups
from releases.helm.given_values import UnreadableValues, read_values
from releases.mirror.queries import find_release, visible_releases
from releases.models import NEEDS_ATTENTION, Release
from web.pages.responses import respond, word_in
from web.pages.triage import filters_in, matching_releases


class BatchForm(forms.Form):
    direction = forms.ChoiceField(
        label="What to do", choices=BatchDirection.choices, initial=BatchDirection.FINISH
    )
    canary = forms.IntegerField(
        label="Canaries",
        initial=proposing_batches.CANARY,
        min_value=0,
        help_text="The first in the list. The others start only when these serve.",
    )
    at_once = forms.IntegerField(
        label="Plans at a time",
        initial=proposing_batches.AT_ONCE,
        min_value=1,
        max_value=proposing_batches.MAX_AT_ONCE,
    )
    values = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 4, "class": "mono", "spellcheck": "false"}),
        help_text="YAML, merged over each release's own values.",
    )
    chart_version = forms.CharField(required=False, max_length=120)
    resource = forms.CharField(
        required=False, help_text="Such as Deployment/web, or Deployment/{release}-web."
    )
    path = forms.CharField(
        label="Field", required=False, help_text="Such as spec.template.spec.containers[web].image."
    )
    value = forms.CharField(required=False, strip=False)
    is_json = forms.BooleanField(label="The value is JSON, such as 3, true or null", required=False)
    leaves_others = forms.BooleanField(
        label="Leave other fields that hold the same value as they are", required=False
    )
    reason = forms.CharField(help_text="Goes on the audit trail.")

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        resource, path, value = (data.get(name, "") for name in ("resource", "path", "value"))
        data["edits"], data["confirm"] = [], [OTHER_FIELDS] if data.get("leaves_others") else []
        try:
            data["values"] = read_values(data.get("values", "")) or None
        except UnreadableValues as error:
            raise forms.ValidationError({"values": str(error)}) from None
        if resource or path or value:
            if not (resource and path):
                raise forms.ValidationError("An edit needs a resource and a field.")
            try:
                data["edits"] = [
                    Edit(resource, path, json.loads(value) if data["is_json"] else value)
                ]
            except (ValueError, RecursionError):
                raise forms.ValidationError({"value": "This is not JSON."}) from None
        return data


@require_http_methods(["GET", "HEAD", "POST"])
def new_batch(request: HttpRequest) -> HttpResponse:
    caller, refusal = caller_of(request), None
    form = BatchForm(request.POST if request.method == "POST" else None, label_suffix="")
    chosen = request.POST.getlist("releases")
    if form.is_bound:
        try:
            if not form.is_valid():
                raise BadInput("Correct the form and send it again.")
            names = (
                "reason",
                "direction",
                "edits",
                "values",
                "chart_version",
                "confirm",
                "canary",
                "at_once",
            )
            choices = {name: form.cleaned_data[name] for name in names}
            return redirect(
                proposing_batches.propose_batch(caller=caller, releases=chosen, **choices)
            )
        except Refusal as error:
            refusal = error
    like = word_in(request, "like")
    # The group is the one that Triage showed, under its filters.
    releases = matching_releases(caller, _selectable(caller, like), filters_in(request))
    shown = list(
        releases.order_by("cluster__name", "namespace", "name")[: proposing_batches.MAX_RELEASES]
    )
    group = next(iter(failure_groups(releases)), None) if like else None
    if group and not group.cause:
        # Helm deployed them, so there is no upgrade to finish.
        form.initial["direction"] = BatchDirection.BACK
    context = {
        "form": form,
        "operates": caller.may_anywhere(Role.OPERATOR),
        "group": group,
        "releases": shown,
        "chosen": set(chosen if form.is_bound or not like else (each.ref for each in shown)),
        "more": releases.count() - len(shown),
    }
    return respond(request, "batch_form", context, refusal=refusal)


def _selectable(caller: Caller, like: str) -> QuerySet[Release]:
    mine = caller.scope(Role.OPERATOR, cluster_field="cluster__name", namespace_field="namespace")
    releases = visible_releases(caller).filter(mine)
    if like:
        return failing_like(find_release(caller, like), releases)
    return releases.filter(NEEDS_ATTENTION)
