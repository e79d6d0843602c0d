"""Slack's side is played by its own SDK, which signs the requests and checks the messages."""

import itertools
import json
import time
from urllib.parse import urlencode

import pytest
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from access.identities import link_identity
from audit.trail import SYSTEM
from refloat.sandbox.waiting import wait_for
from web.slack.views import WORKING

SECRET = "the-signing-secret"
FORM = "application/x-www-form-urlencoded"


class Slack:
    def __init__(self, post, receiver):
        self.post, self.receiver, self.triggers = post, receiver, itertools.count()

    def sign(self, form, *, secret=SECRET, age=0):
        body, at = urlencode(form), str(int(time.time()) - age)
        signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
        return body, {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature}

    def envelope(self):
        number = next(self.triggers)
        return {"trigger_id": str(number), "response_url": f"{self.receiver.url}/answer/{number}"}

    def command(self, user, text):
        form = {"command": "/refloat", "user_id": user, "text": text, **self.envelope()}
        return self._answer(self.post("commands", *self.sign(form)), form["response_url"])

    def click(self, user, button, **more):
        payload = {"type": "block_actions", "user": {"id": user}, "actions": [button]}
        payload |= self.envelope() | more
        return self.post("interactions", *self.sign({"payload": json.dumps(payload)})), payload

    def press(self, user, button):
        response, payload = self.click(user, button)
        return self._answer(response, payload["response_url"])

    def _answer(self, response, url):
        assert response.status_code == 200, response.content
        if response.content and valid(response.json())["text"] != WORKING:
            return response.json()
        later = wait_for(lambda: [p for p in self.receiver.received if url.endswith(p.path)])
        return valid(later[0].json)


def valid(message):
    for block in Block.parse_all(message.get("blocks", [])):
        block.to_dict()
    return message


def buttons(message):
    rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
    return {button["action_id"]: button for row in rows for button in row}


def words(message):
    texts = [block["text"]["text"] for block in message.get("blocks", []) if "text" in block]
    return "\n".join(texts) or message["text"]


@pytest.fixture
def slack(client, settings, receiver, viewer, operator, approver, outsider):
    settings.REFLOAT_SLACK_SIGNING_SECRET = SECRET
    settings.REFLOAT_SLACK_ORIGINS = [receiver.url]
    cast = {"UVIEWER": viewer, "UOPERATOR": operator, "UAPPROVER": approver, "UOUT": outsider}
    for account, caller in cast.items():
        link_identity(actor=SYSTEM, user=caller.user, provider="slack", external_id=account)
    client.handler.enforce_csrf_checks = True

    def post(path, body, headers):
        return client.post(f"/chat/slack/{path}/", body, FORM, headers=headers)

    return Slack(post, receiver)
