import base64
import sys

import pytest

from access.refusals import BadInput, Conflict
from recovery.choices.edits.edit import Edit
from recovery.proposing import propose_plan
from releases.charts.packages import upload_chart
from tests.recovery.rendering.charts import write_shop
from tests.recovery.rendering.test_twin import PORT, password

RANDOM = """
{{- $word := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata: {name: random}
data:
  word: {{ $word | b64enc }}
  url: {{ printf "db://me:%s@db:%v/shop" $word .Values.port | b64enc }}
  ca.crt: {{ (genCA "shop" 1).Cert | b64enc }}
  {{- if .Values.debug }}
  copy: {{ printf "word: %s" $word | b64enc }}
  {{- end }}
"""
POST_RENDERER = """#!{python}
import sys, yaml
found = [each for each in yaml.safe_load_all(sys.stdin) if each]
for each in found:
    each["metadata"].setdefault("labels", {{}})["example.com/owner"] = "gitops"
    if each["metadata"]["name"] == "worker":
        each["spec"]["template"]["spec"]["containers"][0]["image"] = "example.invalid/mirror:v1"
print(yaml.safe_dump_all(found))
"""
OPTIONAL = "{{ if .Values.debug }}{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}{{ end }}"


def package_of(app, folder):
    app.run_helm("package", app.latest, "-d", folder)
    return next(folder.glob("*.tgz")).read_bytes()


def test_a_chart_with_subcharts_is_needed_and_must_be_the_right_one(
    release, preview, change, admin, tmp_path
):
    app = release.app
    write_shop(app)
    app.deploy("--set", "auth.token=canary-token")
    right, before = package_of(app, tmp_path / "right"), password(app)
    with pytest.raises(Conflict, match=r"needs the chart app 1\.0\.0.*repository add"):
        preview(release, values={"port": 1})

    write_shop(app, subcharts=False)
    upload_chart(caller=admin, release=release.mirror(), package=package_of(app, tmp_path / "less"))
    with pytest.raises(Conflict, match="It lacks ConfigMap sessions"):
        preview(release, values={"port": 1})

    # An operator's chart gets stand-ins for the secrets, and the real ones stay.
    upload_chart(caller=release.proposer, release=release.mirror(), package=right)
    change(release, values={"port": 1})

    token = base64.b64decode(app.get("secret", "login")["data"]["token"])
    assert (password(app), token) == (before, b"canary-token")
    assert app.get("configmap", "settings")["data"]["port"] == "1"
    assert app.records()[-1]["config"] == {"auth": {"token": "canary-token"}, "port": 1}


def test_generated_passwords_and_certificates_stay(release, change):
    app = release.app
    write_shop(app, subcharts=False, files={"templates/random.yaml": RANDOM})
    app.deploy()

    def data():
        return {k: base64.b64decode(v) for k, v in app.get("secret", "random")["data"].items()}

    before = data()

    change(release, values={"port": 6000, "debug": True})

    url = before["url"].replace(b":5432/", b":6000/")
    assert data() == before | {"url": url, "copy": b"word: " + before["word"]}


def test_what_a_post_renderer_did_is_kept_or_refused(desk, app3, change, preview, tmp_path):
    script = tmp_path / "post-render"
    script.write_text(POST_RENDERER.format(python=sys.executable))
    script.chmod(0o755)
    write_shop(app3, subcharts=False, files={"templates/new.yaml": OPTIONAL})
    app3.deploy("--post-renderer", str(script))

    with pytest.raises(Conflict, match=r"image of Deployment worker.*post-renderer"):
        preview(desk(app3), values={"tag": "v2"})
    plan = change(desk(app3), values={"debug": True})

    owned = app3.objects("configmaps", "example.com/owner=gitops")
    assert sorted(each["metadata"]["name"] for each in owned) == ["new", "settings"]
    assert app3.get("deployment", "worker")["metadata"]["generation"] == 1
    assert any("post-renderer" in each for each in plan.impact["warnings"])


def test_without_helm_an_edit_names_the_fields_that_it_leaves(release, preview, change, settings):
    settings.REFLOAT_HELM = "no-such-helm"
    write_shop(release.app, subcharts=False)
    release.app.deploy()
    edits = [Edit("Deployment/web", PORT, 6000)]

    with pytest.raises(Conflict, match="Install Helm"):
        preview(release, values={"port": 1})
    with pytest.raises(
        BadInput, match=r"data.port of ConfigMap settings.*env\[PORT\].*other-fields"
    ):
        propose_plan(caller=release.proposer, ref=release.app.id, reason="a test", edits=edits)
    plan = change(release, edits=edits, confirm=["other-fields"])

    assert plan.choices["edits"][0]["value_path"] == ""
    assert not release.app.records()[-1].get("config")
