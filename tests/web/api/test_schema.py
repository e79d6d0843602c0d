import re
from pathlib import Path

import pytest
import schemathesis
from django.core import signals
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from web.api.urls import urlpatterns

MANUAL = Path(__file__).parents[3] / "docs" / "api.md"
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
schemathesis.serializer.alias("application/gzip", "application/octet-stream")


@pytest.fixture
def document(client):
    return client.get("/api/v1/schema/").json()


def test_the_document_is_valid_and_has_every_route(document, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    unlisted = ("schema", "docs", "unknown")
    assert len(document["paths"]) == len([p for p in urlpatterns if p.name not in unlisted])


def test_the_manual_lists_exactly_those_routes(document):
    def outline(route):
        route = route.replace("/api/v1/", "").replace("{cluster}/{namespace}/{name}", "{id}")
        return re.sub(r"\{\w+\}", "{}", route)

    routes = [f"{m.upper()} {path}" for path, methods in document["paths"].items() for m in methods]
    listed = re.findall(r"`((?:GET|POST|PUT|DELETE) \S+)`", MANUAL.read_text())
    assert set(map(outline, listed)) == set(map(outline, routes))


@pytest.fixture
def wsgi(db, document):
    """Keeps the test's transaction open. After `document`, since the test client undoes this."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


@pytest.mark.slow
@pytest.mark.cluster
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_generated_requests_get_documented_answers_and_no_500(
    wsgi, document, api, admin, plan_row, small_release, mode
):
    plan = plan_row()
    place = {"cluster": small_release.cluster.name, "namespace": small_release.namespace}
    real = {**place, "name": "app", "number": 1, "id": plan.pk, "user": plan.proposer_name}
    authorization = {"Authorization": f"Bearer {api(admin).token}"}
    statuses = set()

    def fuzz(operation):
        @seed(1)
        @settings(
            max_examples=10,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.integers(0, 3))
        def send(case, realism):
            # Left alone, nearly every request would end at a 404.
            if realism != 3:
                case.headers.pop("X-Refloat-On-Behalf-Of", None)
                case.path_parameters |= {k: v for k, v in real.items() if k in case.path_parameters}
            case.headers.pop("Authorization", None)
            # Undone at once, so that no generated route is ever sent to.
            with transaction.atomic():
                response = case.call(app=wsgi, headers=authorization)
                transaction.set_rollback(True)
            statuses.add(response.status_code)
            assert response.status_code < 500, case.as_curl_command()
            if response.status_code not in (404, 405):
                case.validate_response(response, checks=CHECKS)

        send()

    schema = schemathesis.openapi.from_dict(document)
    schema.app = wsgi
    for operation in schema.get_all_operations():
        fuzz(operation.ok())
    assert statuses >= {200, 400, 404}


@pytest.mark.browser
def test_the_docs_work_under_the_content_security_policy(browser, stack):
    browser.open("/api/v1/docs/")
    browser.run(
        "window.blocked = [];"
        "new ReportingObserver(r => blocked.push(...r.map(x => x.body.blockedURL)),"
        "  {buffered: true}).observe();"
        "addEventListener('securitypolicyviolation', e => blocked.push(e.blockedURI))"
    )
    browser.click("Authorize")
    browser.find(".modal-ux input").send_keys(stack.token("viewer"))
    browser.click("Authorize", ".modal-ux button")
    browser.click("Close", ".modal-ux button")
    browser.click("The caller and their grants", "button")
    browser.click("Try it out")
    browser.click("Execute")
    browser.find(".live-responses-table", '"role": "viewer"')
    assert browser.run("return blocked") == []
