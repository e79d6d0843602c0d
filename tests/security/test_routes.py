import json
import re
from collections import defaultdict
from dataclasses import dataclass

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, resolve

from access.identities import link_identity
from access.models import Token
from audit.models import Entry
from audit.trail import SYSTEM
from notifications.routes import add_route
from recovery.batches.planning import plan_some
from recovery.deciding import cancel_plan
from recovery.proposing import propose_plan
from recovery.proposing_batches import propose_batch
from recovery.stored.backups import back_up
from refloat.sandbox import objects
from releases.candidates import submit_candidate
from releases.incidents import open_incident
from releases.kube.identity import Identity
from tests.access.people import bearer, person
from tests.security.routes import API, CALLERS, PAGES

PRIVATE = "known-only-inside"


@dataclass(frozen=True)
class Row:
    statuses: str
    method: str
    path: str
    body: dict | str

    @classmethod
    def of(cls, prefix, statuses, request, body=None):
        method, path = request.split()
        return cls(statuses, method, prefix + path, body or {})

    @property
    def is_api(self):
        return self.path.startswith("/api/")

    @property
    def any_path(self):
        return self.path.replace("{ref}", "c/n/a").format_map(defaultdict(int)).partition("?")[0]


ROWS = [Row.of("", *row) for row in PAGES] + [Row.of("/api/v1/", *row) for row in API]


def filled(value, names):
    if isinstance(value, dict):
        return {filled(key, names): filled(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [filled(each, names) for each in value]
    return value.format_map(names) if isinstance(value, str) else value


def all_routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        yield from (
            all_routes(more, route) if (more := getattr(pattern, "url_patterns", ())) else [route]
        )


@pytest.fixture(autouse=True)
def integrations_on(settings):
    settings.REFLOAT_METRICS_TOKEN = settings.REFLOAT_SLACK_SIGNING_SECRET = "known to no caller"


@pytest.fixture
def names(app3, mirrored, admin, receiver):
    """One of everything, all of it somebody else's."""
    for version in ("1.0.0", "2.0.0"):
        app3.chart(version, objects.config_map(PRIVATE, version=version) | {"immutable": True})
        (app3.deploy if version == "1.0.0" else app3.deploy_fails)()
    [unowned] = app3.create(objects.config_map("unowned"))
    release, manifest = mirrored(app3.namespace), json.dumps(objects.config_map("unowned"))
    add_route(caller=admin, name="all", kind="webhook", url=receiver.url)
    proposer = person("proposer", f"operator */{app3.namespace}")
    ended, plan = (propose_plan(caller=proposer, ref=release.ref, reason=PRIVATE) for _ in "12")
    cancel_plan(caller=proposer, plan=ended, reason=PRIVATE)
    back_up(ended, app3.get("configmap", PRIVATE))
    batch = propose_batch(caller=proposer, direction="back", releases=[release.ref], reason=PRIVATE)
    while plan_some(batch.pk):
        pass
    batch.refresh_from_db()
    person("bot", bot=True), bearer(proposer)
    identity = link_identity(actor=SYSTEM, user=proposer.user, provider="x", external_id=PRIVATE)
    return {
        "cluster": release.cluster.name,
        "namespace": app3.namespace,
        "ref": release.ref,
        "manifest": manifest,
        "candidate": submit_candidate(
            caller=proposer, ref=release.ref, upload=manifest.encode()
        ).pk,
        "unowned": Identity.of(unowned).key,
        "plan": plan.pk,
        "digest": plan.digest,
        "batch": batch.pk,
        "batch_digest": batch.digest,
        "ended": ended.pk,
        "backup": ended.backups.get().pk,
        "grant": proposer.grants[0].pk,
        "token": Token.objects.get().pk,
        "identity": identity.pk,
        "receiver": receiver.url,
        "incident": open_incident(release).pk,
    }


@pytest.mark.cluster
def test_every_route_answers_every_caller_as_the_table_says(names, request, client):
    credentials = {"anonymous": ("", {})}
    for name in CALLERS[1:]:
        caller, signed_in = request.getfixturevalue(name), Client()
        signed_in.force_login(caller.user)
        credentials[name] = (signed_in.cookies["sessionid"].value, bearer(caller))

    def ask(row, name):
        path, body = filled(row.path, names), filled(row.body, names)
        client.cookies.clear()
        client.cookies["sessionid"], token = credentials[name]
        if not row.is_api:
            return client.post(path, body) if row.method == "POST" else client.get(path)
        kind, data = ("yaml", body) if isinstance(body, str) else ("json", json.dumps(body))
        return client.generic(row.method, path, data, f"application/{kind}", headers=token)

    faults, entries = [], Entry.objects.count()
    for row in ROWS:
        for name, expected in zip(CALLERS, row.statuses.split(), strict=True):
            with transaction.atomic():
                answer = ask(row, name)
                text, acted = answer.getvalue().decode(), Entry.objects.count() > entries
                transaction.set_rollback(True)
            where = f"{name}: {row.method} {row.path} {row.body}"
            if answer.status_code != int(expected):
                words = re.findall(r'role="alert".*?</div>|^\{.{0,300}', text, re.S)
                faults.append(f"{where}: {answer.status_code}, not {expected}. {words[:1]}")
            if acted and (answer.status_code >= 400 or name == "anonymous"):
                faults.append(f"{where}: something was done all the same")
            asked_by_name = "{ref}" in row.path or "{namespace}" in str(row.body)
            private = [PRIVATE, *([] if asked_by_name else [names["namespace"]])]
            if name in CALLERS[:2] and any(each in text for each in private):
                faults.append(f"{where}: it tells of the release")
    assert not faults, "\n".join(faults)


def test_every_route_has_a_row():
    covered = {resolve(row.any_path).route for row in ROWS}
    assert set(all_routes(get_resolver().url_patterns)) - covered == set()


def test_every_method_has_a_row(admin, client):
    client.force_login(admin.user)
    headers, listed = bearer(admin), defaultdict(set)
    for row in ROWS:
        listed[resolve(row.any_path).route].add(row.method)
    unlisted = {
        (method, row.path)
        for row in ROWS
        for method in {"GET", "POST", "PUT", "PATCH", "DELETE"}
        - listed[resolve(row.any_path).route]
        if client.generic(method, row.any_path, headers=headers).status_code != 405
        and "no-such-route" not in row.path
    }
    assert unlisted == set()


def test_no_page_changes_anything_without_a_csrf_token(admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin.user)
    forms = [row for row in ROWS if row.method == "POST" and not row.is_api]
    accepted = {row.path for row in forms if client.post(row.any_path).status_code != 403}
    assert accepted == {"/chat/slack/commands/", "/chat/slack/interactions/"}


def test_a_session_opens_no_api_route_and_a_token_no_page(admin):
    with_session, with_token = Client(), Client(headers=bearer(admin))
    with_session.force_login(admin.user)
    for row in ROWS:
        as_stranger = int(row.statuses[:3])
        if as_stranger in (302, 401):
            answer = (with_session if row.is_api else with_token).generic(row.method, row.any_path)
            assert answer.status_code == as_stranger, row
