"""What a plan is for, as it is asked for and as it is shown: its goal, its target and its edits."""

from typing import Any

from rest_framework import serializers

from recovery.choices.edits import edit
from recovery.choices.edits.applying import MAX_EDITS
from recovery.goals.registry import GOALS
from web.api.shapes import Choice, Input, Output, revision_number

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


class Purpose(Input):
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
    value_path = serializers.CharField(help_text="The stored value that is corrected too, if any.")
    set_flag = serializers.CharField(help_text="That correction as a flag for Helm.")
    values_snippet = serializers.CharField(help_text="That correction for a values file.")
    note = serializers.CharField(help_text="What the next upgrade does to the edit.")


class SuggestedEdit(Output):
    description = serializers.CharField()
    edit = serializers.DictField(help_text="Can go in a plan's `edits` as it is.")


class OpenPlan(Output):
    id = serializers.IntegerField()
    state = serializers.CharField()
    summary = serializers.CharField()
    proposer = serializers.CharField(source="proposer_name")
    created_at = serializers.DateTimeField()
