"""What an orchestrator and Prometheus ask of the web server."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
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


urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("readyz", readyz, name="readyz"),
]
