"""What every request must pass before anything reads it."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.middleware.common import CommonMiddleware
from django.urls import reverse
from django.utils.cache import add_never_cache_headers

from access.refusals import BadInput, Refusal, TooLarge, Unavailable
from access.restore_lock import is_locked, locked_refusal
from audit.keys import KeyProblem
from releases.helm.upload import TOO_LARGE

_DISCARDED_BYTES = 256 * 2**20

logger = logging.getLogger(__name__)


def plain_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"code": refusal.code, "detail": refusal.detail}, status=refusal.status)
    return HttpResponse(
        f"{refusal.detail}\n", status=refusal.status, content_type="text/plain; charset=utf-8"
    )


class GateMiddleware:
    """Checks host, size, URL and the lock after a restore, and keeps answers out of caches."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.with_slash_redirects = CommonMiddleware(get_response)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if refusal := _refusal_of(request):
            response: HttpResponseBase = plain_refusal(request, refusal)
        else:
            response = self.with_slash_redirects(request)  # type: ignore[assignment]
        if not response.has_header("Cache-Control"):
            add_never_cache_headers(response)
        return response

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        # A backup holds no session, and the API checks the lock in the query that finds the token.
        if request.path.startswith("/api/") or request.user.is_authenticated or not is_locked():
            return None
        return plain_refusal(request, locked_refusal())

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, KeyProblem):
            return None
        logger.error("%s", str(error))
        return plain_refusal(request, Unavailable(str(error), code="key_problem"))


def _refusal_of(request: HttpRequest) -> Refusal | None:
    try:
        request.get_host()
    except DisallowedHost:
        return BadInput(
            "Refloat does not answer to this host name. Set REFLOAT_PUBLIC_URL to the address "
            "that people open, or add the name to REFLOAT_ALLOWED_HOSTS."
        )
    # PostgreSQL cannot even look for a text that holds one.
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        return BadInput("The URL holds a NUL character. Remove it.")
    length, limit = request.META.get("CONTENT_LENGTH") or "0", settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if request.path == reverse("upload") and request.content_type == "multipart/form-data":
        # Django discards a file this large, and the page then says so, with its form intact.
        limit = _DISCARDED_BYTES
    if length.isdecimal() and (len(length) > 18 or int(length) > limit):
        if request.path.endswith("/candidates/"):
            return TooLarge(TOO_LARGE)
        return TooLarge(f"The request is larger than the limit of {limit // 2**20} MiB.")
    return None
