"""The two addresses that a Slack app posts to."""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from access.addresses import client_address
from access.caller import Caller
from access.refusals import BadInput, NotFound, Refusal
from notifications import blocks
from web.api.bodies import JSON_LIMIT, read_body
from web.api.idempotency import seen_before
from web.slack.answering import PRIVATE, answer_or_refusal, post_answer, slack_caller
from web.slack.commands import DECIDING, PROPOSING, Message, press_button, run_command, verb_of
from web.slack.deferred import defer_command
from web.slack.signature import Unverified, verify

logger = logging.getLogger(__name__)

Form = dict[str, str]
WORKING = "Working on it. The answer follows here."


class Acknowledgement(HttpResponse):
    """Slack waits three seconds, so a decision's answer is posted after this has been sent."""

    def __init__(self, answer: Message, response_url: str) -> None:
        super().__init__(content_type="text/plain", headers={"Content-Length": "0"})
        self._answer, self._response_url = answer, response_url

    def close(self) -> None:
        try:
            if not self.closed:
                post_answer(self._response_url, self._answer)
        finally:
            super().close()


def from_slack(
    view: Callable[[HttpRequest, Form], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    @login_not_required
    @csrf_exempt
    @require_POST
    @functools.wraps(view)
    def verified(request: HttpRequest) -> HttpResponse:
        try:
            body = _body_of(request)
            form = dict(parse_qsl(body.decode(errors="replace")))
            # Slack checks the certificate with an unsigned request. It must never reach a view.
            if form.get("ssl_check") == "1":
                return HttpResponse()
            _verify(request, body)
            return view(request, form)
        except Refusal as refusal:
            # Slack shows only that it failed. Anyone can cause this, so it is logged sparingly.
            if cache.add(f"slack-refusal:{refusal.code}", True, 60):
                logger.warning("A request to the Slack address was refused: %s", refusal.detail)
            return JsonResponse(
                {"code": refusal.code, "detail": refusal.detail}, status=refusal.status
            )

    return verified


@from_slack
def command(request: HttpRequest, form: Form) -> HttpResponse:
    text = form.get("text", "").replace("\0", "")
    for entity, character in (("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")):
        text = text.replace(entity, character)

    user_id, response_url = form.get("user_id", ""), form.get("response_url", "")

    def run() -> Message:
        return run_command(_caller(request, user_id), text) | PRIVATE

    if verb_of(text) in DECIDING:
        return _decided(run, response_url)
    if verb_of(text) in PROPOSING:
        _require_slack_origin(response_url)
        return JsonResponse(
            answer_or_refusal(lambda: _deferred(request, user_id, text, response_url))
        )
    return JsonResponse(answer_or_refusal(run))


@from_slack
def interaction(request: HttpRequest, form: Form) -> HttpResponse:
    try:
        payload: Any = json.loads(form["payload"])
        if payload["type"] != "block_actions":
            return HttpResponse()
        action = payload["actions"][0]["action_id"]
        # Slack reports a click on a link as well.
        if action not in (blocks.APPROVE, blocks.REJECT, blocks.PULL_REQUEST):
            return HttpResponse()
        value, user = str(payload["actions"][0]["value"]), str(payload["user"]["id"])
        response_url = str(payload["response_url"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BadInput("This is not an interaction as Slack sends them.") from None
    if action == blocks.PULL_REQUEST:
        return _decided(
            lambda: _deferred(request, user, f"{action} {value}", response_url), response_url
        )
    return _decided(
        lambda: press_button(_caller(request, user), action, value) | {"replace_original": True},
        response_url,
    )


def _deferred(request: HttpRequest, user_id: str, text: str, response_url: str) -> Message:
    address = _caller(request, user_id).actor.address
    defer_command(slack_user=user_id, address=address, text=text, response_url=response_url)
    return blocks.note(WORKING) | PRIVATE | {"replace_original": False}


def _decided(work: Callable[[], Message], response_url: str) -> Acknowledgement:
    """Commits first, so that no acknowledged decision can be lost. It asks no cluster."""
    _require_slack_origin(response_url)
    return Acknowledgement(answer_or_refusal(work), response_url)


def _require_slack_origin(response_url: str) -> None:
    origins = tuple(f"{origin.rstrip('/')}/" for origin in settings.REFLOAT_SLACK_ORIGINS)
    if not response_url.startswith(origins):
        raise BadInput("The response_url is not under one of REFLOAT_SLACK_ORIGINS.")


def _body_of(request: HttpRequest) -> bytes:
    if not settings.REFLOAT_SLACK_SIGNING_SECRET:
        raise NotFound("Slack is not set up here. Set REFLOAT_SLACK_SIGNING_SECRET.")
    return read_body(request, JSON_LIMIT)


def _verify(request: HttpRequest, body: bytes) -> None:
    signature = request.headers.get("X-Slack-Signature", "")
    verify(
        secret=settings.REFLOAT_SLACK_SIGNING_SECRET,
        body=body,
        timestamp=request.headers.get("X-Slack-Request-Timestamp", ""),
        signature=signature,
    )
    if seen_before("slack request", signature.encode()):
        raise Unverified("This request was received before.", code="replayed")


def _caller(request: HttpRequest, user_id: str) -> Caller:
    return slack_caller(user_id, client_address(request))
