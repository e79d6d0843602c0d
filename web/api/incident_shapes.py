"""An incident, as its own routes and its release show it."""

from rest_framework import serializers

from releases.models import Incident as IncidentRow
from web.api.shapes import Output


class Incident(Output):
    id = serializers.IntegerField()
    release = serializers.CharField(source="ref")
    chart = serializers.CharField()
    chart_version = serializers.CharField()
    opened_at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)
    down_seconds = serializers.SerializerMethodField(help_text="How long it was down, so far.")
    acknowledged_by = serializers.SerializerMethodField(help_text="Who has it; null for nobody.")
    acknowledged_at = serializers.DateTimeField(allow_null=True)
    note = serializers.CharField()
    silenced_until = serializers.DateTimeField(allow_null=True)
    is_silenced = serializers.BooleanField()
    url = serializers.SerializerMethodField()

    def get_acknowledged_by(self, incident: IncidentRow) -> str | None:
        return incident.acknowledged_by or None

    def get_down_seconds(self, incident: IncidentRow) -> float:
        return round(incident.downtime.total_seconds(), 3)

    def get_url(self, incident: IncidentRow) -> str:
        return self.absolute(incident.get_absolute_url())
