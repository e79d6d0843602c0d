"""Who is asking in Slack, and how they get an answer or a refusal."""

import json
import logging
from collections.abc import Callable

from access.caller import Caller
from access.identities import caller_for_chat
from access.refusals import Refusal
from audit.keyring import KeyProblem
from notifications import blocks
from notifications.posting import Undelivered, post_json
from releases.kube.client import KubeError
from releases.masking.hiding import redact
from web.slack.commands import Message

logger = logging.getLogger(__name__)

PRIVATE = {"response_type": "ephemeral", "replace_original": False}


def slack_caller(user_id: str, address: str) -> Caller:
    return caller_for_chat(provider="slack", external_id=user_id, via="(slack)", address=address)


def answer_or_refusal(work: Callable[[], Message]) -> Message:
    """Slack shows no error's body, so a refusal is a message that only its sender sees."""
    try:
        return work()
    except (Refusal, KeyProblem) as refusal:
        text = str(refusal)
    except KubeError as error:
        text = redact(str(error))
    except Exception:
        logger.exception("A Slack request failed")
        text = "Refloat failed. Its log has the cause."
    return blocks.note(text) | PRIVATE


def post_answer(response_url: str, answer: Message) -> bool:
    """False if it is worth trying again."""
    try:
        post_json(response_url, json.dumps(answer).encode())
    except Undelivered as problem:
        logger.warning("Slack did not take an answer: %s", problem.detail)
        return problem.final
    return True
