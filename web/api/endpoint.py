"""What every route shares. One `operation` both checks a request and documents it."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import exceptions
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from access.addresses import client_address
from access.caller import Caller, caller_of
from access.refusals import Forbidden, NotFound
from web.api.bodies import JSON_LIMIT, parse_object, read_body
from web.api.errors import TryLater
from web.api.idempotency import KEY_PATTERN, once
from web.api.paging import by_offset
from web.api.shapes import Error, Input, Output
from web.api.throttle import count_request

Handler = TypeVar("Handler", bound=Callable[..., HttpResponseBase])
Pager = Callable[[QuerySet[Any], int, Any], tuple[list[Any], Any]]

ERRORS = {
    400: "Bad input, or an action that is not available",
    401: "No valid token",
    403: "The caller's role does not allow it",
    404: "There is none within the caller's grants",
    409: "Stale, or in the wrong state",
    413: "Too large",
    429: "Too many requests; see Retry-After",
    503: "The cluster or the encryption key is unavailable",
}
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    pattern=KEY_PATTERN,
    description="A repeat with the same key within 24 hours gets the first answer.",
)
ON_BEHALF_OF = OpenApiParameter(
    "X-Refloat-On-Behalf-Of",
    location=OpenApiParameter.HEADER,
    description="PROVIDER:ID of a linked chat identity, for a token that may delegate.",
)


@dataclass(frozen=True)
class Upload:
    """A body that is a file, not JSON."""

    media_type: str
    limit: int
    too_large: str


class Endpoint(APIView):
    http_method_names = ["get", "head", "post", "put", "delete"]

    # Set by `operation`, already checked.
    query: dict[str, Any]
    body: dict[str, Any]
    upload: bytes

    @functools.cached_property
    def caller(self) -> Caller:
        return caller_of(self.request)

    @functools.cached_property
    def origin(self) -> str:
        return settings.REFLOAT_PUBLIC_URL or self.request.build_absolute_uri("/").rstrip("/")

    def perform_content_negotiation(
        self, request: Request, force: bool = False
    ) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        count_request(f"user {request.user.pk}" if request.user.pk else _address(request))
        # PostgreSQL cannot even look for a NUL.
        if not request.path.isprintable():
            raise NotFound("No name has control characters.")

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, exceptions.NotAuthenticated | exceptions.AuthenticationFailed):
            try:
                count_request(_address(self.request))
            except TryLater as limited:
                exc = limited
        return super().handle_exception(exc)

    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Response:
        response["Cache-Control"] = "no-store"
        return super().finalize_response(request, response, *args, **kwargs)

    def answer(self, shape: type[Output], value: Any, status: int = 200) -> Response:
        return Response(shape(value, context=self._context()).data, status=status)

    def page(self, shape: type[Output], rows: QuerySet[Any], pager: Pager = by_offset) -> Response:
        found, cursor = pager(rows, self.query["limit"], self.query.get("cursor"))
        here = self.request.build_absolute_uri()
        return Response(
            {
                "results": shape(found, many=True, context=self._context()).data,
                "next": None if cursor is None else replace_query_param(here, "cursor", cursor),
            }
        )

    def _context(self) -> dict[str, Any]:
        return {"caller": self.caller, "origin": self.origin}


def _address(request: Request) -> str:
    return f"address {client_address(request)}"


def operation(
    name: str,
    summary: str,
    *,
    query: type[Input] = Input,
    body: type[Input] = Input,
    upload: Upload | None = None,
    answer: type[Output] | None = None,
    download: Collection[str] = (),
    status: int = 200,
    admin: bool = False,
    remembered: bool = True,
    secrets: Collection[str] = (),
) -> Callable[[Handler], Handler]:
    """`download` lists the media types of a file.

    A POST's answer is `remembered` for its Idempotency-Key, less the fields named in `secrets`.
    """

    def decorate(handler: Handler) -> Handler:
        keyed = handler.__name__ == "post" and remembered

        @functools.wraps(handler)
        def checked(self: Endpoint, request: Request, **path: Any) -> HttpResponseBase:
            if admin and not self.caller.is_admin:
                raise Forbidden("This needs the admin role on every cluster.")
            self.query = query.read_query(request.query_params)
            limit = (upload.limit, upload.too_large) if upload else (JSON_LIMIT, "")
            self.upload = read_body(request._request, *limit)
            self.body = {} if upload else body.read(parse_object(self.upload))
            key = request.headers.get(IDEMPOTENCY_KEY.name)
            if key is None or not keyed:
                return handler(self, request, **path)
            return once(
                owner=f"{self.caller.user.pk} via {self.caller.actor.via}",
                key=key,
                asked=f"{request.get_full_path()}\n".encode() + self.upload,
                act=lambda: cast(Response, handler(self, request, **path)),
                secrets=secrets,
            )

        responses: dict[Any, Any] = {(status, media): OpenApiTypes.STR for media in download}
        headers = [IDEMPOTENCY_KEY, ON_BEHALF_OF] if keyed else [ON_BEHALF_OF]
        document = extend_schema(
            operation_id=name,
            summary=summary,
            parameters=[*([] if query is Input else [query]), *headers],
            request={upload.media_type: OpenApiTypes.STR}
            if upload
            else (None if body is Input else body),
            responses=(responses or {status: answer})
            | {code: OpenApiResponse(Error, text) for code, text in ERRORS.items()},
        )
        return cast(Handler, document(checked))

    return decorate
