"""What a plan is for, as it is asked for and as it is shown: its goal, its target and its edits."""

from typing import Any

from rest_framework import serializers

from access.refusals import BadInput
from recovery.choices.edits import edit
from recovery.choices.edits.applying import MAX_EDITS
from recovery.goals.registry import GOALS
from releases.helm.given_values import UnreadableValues, given_values
from releases.rendering.values import large_integers
from web.api.shapes import Choice, Input, Output, revision_number, strings

MAX_OPEN_PLANS = 20


class Edit(Input):
    resource = serializers.CharField(max_length=600, help_text="A key, or Kind/name.")
    path = serializers.CharField(
        max_length=2000, help_text="As in `spec.template.spec.containers[web].image`."
    )
    value = serializers.JSONField(
        required=False, allow_null=True, help_text="Null removes the field."
    )
    quote = serializers.BooleanField(
        default=False, help_text="In place of `value`: make a string of the value that is there."
    )

    def to_internal_value(self, data: Any) -> edit.Edit:
        if not isinstance(data, dict):
            raise serializers.ValidationError({"non_field_errors": ["An edit is an object."]})
        fields = super().to_internal_value(data)
        # A forgotten value must not remove the field.
        if "value" not in data and not fields["quote"]:
            raise serializers.ValidationError({"value": "Give it. Null removes the field."})
        return edit.Edit(**fields)


def edits_field() -> serializers.ListField:
    return serializers.ListField(
        child=Edit(), default=list, max_length=MAX_EDITS, help_text="Changes to the target."
    )


def _flags(name: str) -> serializers.ListField:
    text = serializers.CharField(allow_blank=True, trim_whitespace=False)
    help_text = f"Each as one of Helm's `{name}`. They are merged over `values`."
    return serializers.ListField(child=text, required=False, max_length=200, help_text=help_text)


class ChartChange(Input):
    """With any of these, Helm renders the chart again."""

    values = serializers.DictField(
        required=False, help_text="Merged over the target's own, as a further `-f` is."
    )
    values_files = _flags("--values, with the file's text")
    set_json = _flags("--set-json")
    set = _flags("--set")
    set_string = _flags("--set-string")
    chart_version = serializers.CharField(required=False, max_length=120)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        flags = [attrs.pop(it, ()) for it in ("values_files", "set_json", "set", "set_string")]
        if any(flags):
            try:
                attrs["values"] = given_values(*flags, start=attrs.get("values"))
                attrs["exact_integers"] = bool(large_integers(given_values(sets=flags[2])))
            except UnreadableValues as error:
                raise BadInput(str(error)) from None
        return attrs


class Purpose(ChartChange):
    release = serializers.CharField(source="ref", max_length=800)
    goal = Choice(
        GOALS, required=False, help_text="Without it: finish or go back to `target`, or adopt."
    )
    target = revision_number(required=False, allow_null=True, help_text="By default the newest.")
    candidate = serializers.CharField(required=False, allow_null=True, max_length=64)
    undo = serializers.IntegerField(
        required=False, min_value=1, max_value=2**62, help_text="The plan to undo."
    )
    edits = edits_field()
    create_namespace = serializers.BooleanField(
        default=False, help_text="For a deploy, as Helm's `--create-namespace`."
    )


class AppliedEdit(Output):
    resource = serializers.CharField()
    is_hook = serializers.BooleanField()
    path = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)
    value_path = serializers.CharField(help_text="The value that Helm rendered it from, if any.")
    set_flag = serializers.CharField(help_text="That correction as a flag for Helm.")
    values_snippet = serializers.CharField(help_text="That correction for a values file.")
    note = serializers.CharField(help_text="What the next upgrade does to the edit.")


class RenderedValue(Output):
    path = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)
    is_default = serializers.BooleanField(help_text="Nobody set it: the chart's default changes.")


class Rendering(Output):
    chart = serializers.CharField()
    version = serializers.CharField()
    old_version = serializers.CharField()
    digest = serializers.CharField(
        help_text="Of the packaged chart, or of the chart in the record."
    )
    origin = serializers.CharField()
    values = RenderedValue(many=True, help_text="What changes, masked.")
    warnings = strings()


class SuggestedEdit(Output):
    description = serializers.CharField()
    edit = serializers.DictField(help_text="Can go in a plan's `edits` as it is.")


class OpenPlan(Output):
    id = serializers.IntegerField()
    state = serializers.CharField()
    summary = serializers.CharField()
    proposer = serializers.CharField(source="proposer_name")
    created_at = serializers.DateTimeField()
