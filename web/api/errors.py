"""Every failure leaves the API as `{"code", "detail"}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from rest_framework import exceptions
from rest_framework.response import Response

from access.refusals import Refusal
from audit.keyring import KeyProblem
from releases.kube.client import KubeError
from releases.masking.hiding import redact

logger = logging.getLogger(__name__)

MOST_COMPLAINTS = 10


class TryLater(Refusal):
    def __init__(self, detail: str, *, status: int, code: str, seconds: int) -> None:
        super().__init__(detail, code=code)
        self.status = status
        self.seconds = seconds


def answer_error(error: Exception, context: dict[str, Any]) -> Response:
    match error:
        case TryLater():
            headers = {"Retry-After": str(error.seconds)}
            return _answer(error.status, error.code, error.detail, headers)
        case Refusal():
            return _answer(error.status, error.code, error.detail)
        case exceptions.ValidationError():
            complaints = list(_complaints(error.detail))
            return _answer(400, "bad_input", " ".join(complaints[:MOST_COMPLAINTS]))
        case exceptions.NotAuthenticated():
            detail = "Send `Authorization: Bearer TOKEN`. `refloat token` prints a new one."
            return _answer(401, "unauthenticated", detail, {"WWW-Authenticate": "Bearer"})
        case exceptions.AuthenticationFailed():
            headers = {"WWW-Authenticate": "Bearer"}
            return _answer(401, "unauthenticated", str(error.detail), headers)
        case exceptions.PermissionDenied():
            return _answer(403, "forbidden", str(error.detail))
        case exceptions.APIException():
            return _answer(error.status_code, error.default_code, str(error.detail))
        case SuspiciousOperation():
            return _answer(400, "bad_input", "The request's headers or query cannot be read.")
        case KubeError():
            return _answer(503, "cluster_unavailable", redact(str(error)))
        case KeyProblem():
            return _answer(503, "key_problem", str(error))
    logger.error("The API failed in %s", type(context["view"]).__name__, exc_info=error)
    return _answer(500, "server_error", "Refloat failed; its log has the cause.")


def _answer(status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> Response:
    return Response({"code": code, "detail": detail}, status=status, headers=headers)


def _complaints(detail: Any, path: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for field, inner in detail.items():
            name = "" if field == "non_field_errors" else str(field)[:80]
            yield from _complaints(inner, ".".join(filter(None, (path, name))))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _complaints(inner, path)
    else:
        yield f"{path}: {detail}" if path else str(detail)
