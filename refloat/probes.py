"""What an orchestrator and Prometheus ask of the web server."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe

from refloat.database import is_reachable


def _text(text: str, status: int = 200) -> HttpResponse:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain", headers=headers)


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    """Needs no database: restarting the web server would not bring one back."""
    return _text("ok")


@login_not_required
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    return _text("ok") if is_reachable() else _text("The database does not answer.", 503)


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.REFLOAT_METRICS_TOKEN:
        return _text("Metrics are off. Set REFLOAT_METRICS_TOKEN to turn them on.", 404)
    offered = request.headers.get("Authorization", "")
    if not constant_time_compare(offered, f"Bearer {settings.REFLOAT_METRICS_TOKEN}"):
        refusal = _text("Send REFLOAT_METRICS_TOKEN as a bearer token.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    from refloat.metrics import render_metrics

    return HttpResponse(render_metrics(), content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("readyz", readyz, name="readyz"),
    path("metrics", metrics, name="metrics"),
]
