"""A release whose ConfigMap holds a password in every format, and whose pod prints them all."""

import json

import pytest

from refloat.sandbox import objects
from refloat.sandbox.node.logs import LOG
from refloat.sandbox.waiting import wait_for
from tests.releases.masking.formats import FORMATS
from tests.security.crawl import crawl, holding
from tests.security.test_canaries import Canaries, files_in, signed_in
from tests.support.api import Api

pytestmark = pytest.mark.cluster


def write_chart(app, canaries, number):
    """The files are values too, so that the values diff meets them."""
    files = {
        name: text.replace("SECRET", canaries[f"{name} {number}"]) for name, text in FORMATS.items()
    }
    data = "data: {{ toJson .Values.files }}\nimmutable: true"
    mounted = {"volumes": [{"name": "files", "configMap": {"name": "files"}}]}
    arguments = {"args": ["--password", canaries[f"argument {number}"]]}
    app.chart(
        f"{number}.0.0",
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: files}}\n{data}\n",
        objects.deployment("web", container=arguments),
        objects.deployment("printer", pod=mounted),
        files={"values.yaml": json.dumps({"files": files}, ensure_ascii=False)},
    )
    return files


def test_no_password_of_a_config_file_turns_up_anywhere(app4, new_stack, receiver):
    canaries = Canaries()
    files = write_chart(app4, canaries, 1)
    app4.deploy()
    stack = new_stack(namespaces=[app4.namespace], env={"REFLOAT_LOG_LEVEL": "debug"})
    admin = stack.user("admin")
    api, operator = Api(stack.url, admin.token), Api(stack.url, stack.token("operator"))
    stack.start("serve")
    ref = f"{stack.cluster}/{app4.namespace}/app"
    api.release(ref, health="healthy")
    api.post("notifications/routes/", name="all", kind="webhook", url=receiver.url)

    # It prints its own files, and one whose password the release never held.
    app4.wait_ready()
    [pod] = (each["metadata"]["name"] for each in app4.objects("pods", "app=printer"))
    printed = "\n".join([*files.values(), f"requirepass {canaries['never held']}"])
    app4.patch("pod", pod, {"metadata": {"annotations": {LOG: printed}}})
    logs = [f"{at}/releases/{ref}/logs/?pod={pod}&lines=1000" for at in ("", "/api/v1")]
    write_chart(app4, canaries, 2)
    app4.deploy_fails(because="immutable")
    api.release(ref, health="failed")
    candidate = operator.candidate(ref, app4.template())["id"]
    operator.propose(ref)
    wait_for(lambda: len(receiver.received) >= 2, what="the notifications")

    session = signed_in(stack, admin)

    def get(url):
        answer = session.get(stack.url + url)
        return answer.status_code, answer.text

    manifest = f"/releases/{ref}/manifest/"
    candidates = [f"{at}/candidates/{candidate}/" for at in ("", "/api/v1")]
    seen = crawl(get, ref, manifest, *logs, *candidates)
    seen |= files_in(stack.data_dir) | {"logs": stack.logs}
    seen["notifications"] = "".join(each.body.decode() for each in receiver.received)

    assert {name: at for name, text in canaries.spellings() if (at := holding(seen, text))} == {}
    assert seen[manifest].count("keep-me") == len(FORMATS)
    assert all("maxmemory-policy keep-me" in seen[url] for url in logs)
