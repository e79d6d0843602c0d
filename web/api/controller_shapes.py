"""The controller that manages a release."""

from rest_framework import serializers

from web.api.shapes import Output


class Controller(Output):
    name = serializers.CharField()
    # A serializer has a `label` of its own.
    title = serializers.CharField(source="label")
    paused = serializers.BooleanField(allow_null=True, help_text="Null if it cannot be read.")
    switchable = serializers.BooleanField(
        help_text='If false, stop it by hand and put "controller" in the plan\'s `confirm`.'
    )
    pause_instructions = serializers.CharField()
    resume_instructions = serializers.CharField()
    resume_warning = serializers.CharField()
    if_running = serializers.CharField()
    pause_obstacle = serializers.CharField(help_text="Why it cannot be paused now, if so.")
