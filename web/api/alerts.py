"""Alertmanager's webhook."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from releases.mirror.firing import receive_alerts
from releases.mirror.queries import visible_alerts
from web.api.bodies import MIB
from web.api.endpoint import Endpoint, Upload, operation
from web.api.errors import TryLater
from web.api.paging import Paged, newest_first, page_of
from web.api.releases import Alert
from web.api.shapes import Input, Output

WEBHOOK = Upload("application/json", 8 * MIB, "This is more than 8 MiB. Set `max_alerts`.")


class WhichCluster(Input):
    cluster = serializers.CharField(default="", max_length=253)


class ReceivedAlerts(Output):
    matched = serializers.IntegerField()
    unmatched = serializers.IntegerField(help_text="Their labels lead to no release.")
    ignored = serializers.IntegerField(help_text="Outside the token's grants.")


class FiringAlert(Alert):
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    release = serializers.CharField(source="release.ref", allow_null=True)


class Alerts(Endpoint):
    @operation("list_alerts", "Firing alerts", query=Paged, answer=page_of(FiringAlert))
    def get(self, request: Request) -> Response:
        return self.page(FiringAlert, visible_alerts(self.caller), newest_first)

    @operation(
        "receive_alerts",
        "Alertmanager's webhook",
        query=WhichCluster,
        upload=WEBHOOK,
        answer=ReceivedAlerts,
        remembered=False,
    )
    def post(self, request: Request) -> Response:
        name = self.query["cluster"]
        received = receive_alerts(caller=self.caller, cluster_name=name, body=self.upload)
        return self.answer(ReceivedAlerts, received)

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        # Alertmanager sends again after a 503, but not after a 429.
        if isinstance(exc, TryLater) and self.request.method == "POST":
            response.status_code = 503
        return response
