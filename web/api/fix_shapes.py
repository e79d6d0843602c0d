"""A plan's fix and its pull request, as they are shown."""

from rest_framework import serializers

from releases.models import FixState
from web.api.shapes import Choice, Output, strings


class PullRequest(Output):
    url = serializers.CharField(source="pull_url")
    state = Choice(["open", "merged", "closed"], source="pull_state")


class Fix(Output):
    state = Choice(FixState.values, help_text="`open` and `undone` are still to do.")
    lines = strings(help_text="What the release's source must say.")
    snippet = serializers.CharField(help_text="Its values as YAML, without secrets.")
    settled_by = serializers.IntegerField(
        allow_null=True, help_text="The revision that carried or undid it."
    )
