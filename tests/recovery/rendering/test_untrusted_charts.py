import json

import pytest

from access.refusals import BadInput, Conflict, Forbidden
from audit.models import Entry
from refloat.sandbox.objects import secret
from releases.charts.packages import upload_chart
from releases.rendering import helm
from tests.recovery.rendering.charts import write_shop
from tests.recovery.rendering.test_finding_the_chart import package_of

PROBE = """
{{- if .Values.probe }}
apiVersion: v1
kind: ConfigMap
metadata: {name: probe}
data:
  {{- if eq .Values.probe "elsewhere" }}
  seen: {{ lookup "v1" "Secret" .Values.where "other" | toJson | quote }}
  all: {{ lookup "v1" "Secret" "" "" | toJson | quote }}
  {{- else if eq .Values.probe "own" }}
  seen: {{ (lookup "v1" "Secret" .Release.Namespace "other").data.key | b64dec }}
  {{- else if eq .Values.probe "fail" }}
  {{ fail (printf "bad %s" .Values.auth.token) }}
  {{- else if eq .Values.probe "slow" }}
  {{- range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}
  {{- else if eq .Values.probe "large" }}
  seen: {{ repeat 4000000000 "a" }}
  {{- end }}
{{- end }}
"""
PRINTS = """
{{- if .Values.debug }}
apiVersion: v1
kind: ConfigMap
metadata: {name: out}
data: {it: "{{ upper .Values.auth.token }}"}
{{- end }}
"""


def shown(compared):
    return repr([compared, [it.target_text for it in compared.comparison.resources]])


def test_a_template_reaches_nothing_that_it_should_not(
    release, preview, new_app, monkeypatch, tmp_path
):
    app, other = release.app, new_app(release.app.helm)
    for each in (app, other):
        each.create(secret("other", key="canary-looked-up"))
    (tmp_path / "private").write_text('{"canary-file"')
    schema = {"properties": {"a": {"$ref": f"file://{tmp_path}/private"}, "port": {"minimum": 1}}}
    files = {"templates/probe.yaml": PROBE, "values.schema.json": json.dumps(schema)}
    write_shop(app, subcharts=False, files=files)
    app.deploy("--skip-schema-validation", "--set", "auth.token=canary-token")

    elsewhere = preview(release, values={"probe": "elsewhere", "where": other.namespace, "a": 1})

    probe = next(it for it in elsewhere.comparison.resources if it.identity.name == "probe")
    assert probe.desired["data"] == {"seen": "{}", "all": "{}"}
    assert "outside the release's namespace" in elsewhere.rendering.warnings[-1]
    with pytest.raises(Forbidden, match="copies the value of a Secret"):
        preview(release, values={"probe": "own"})
    for values, message in [
        ({"port": 0}, "port"),
        ({"probe": "fail"}, r"bad \[hidden\]"),
        ({"probe": "large"}, "limit of 2 GiB of memory"),
    ]:
        with pytest.raises(BadInput, match=message) as refused:
            preview(release, values=values)
        assert "canary" not in refused.value.detail
    monkeypatch.setattr(helm, "SECONDS", 3)
    with pytest.raises((BadInput, Conflict), match="limit of 3 seconds"):
        preview(release, values={"probe": "slow"})


def test_only_who_may_reveal_secrets_can_make_a_chart_print_one(release, preview, admin, tmp_path):
    app = release.app
    write_shop(app, subcharts=False)
    app.deploy("--set", "auth.token=canary-token")
    printing = {"greeting": "{{ .Values.auth.token | upper }}"}

    with pytest.raises(Forbidden, match="greeting has template syntax"):
        preview(release, values=printing)
    assert "CANARY-TOKEN" in shown(preview(release, admin, values=printing))
    assert Entry.objects.get(action="values.revealed").actor == admin.actor.name

    write_shop(app, "2.0.0", subcharts=False, files={"templates/out.yaml": PRINTS})
    package = package_of(app, tmp_path / "package")
    upload_chart(caller=release.proposer, release=release.mirror(), package=package)
    with pytest.raises(Conflict, match="may need a secret value") as refused:
        preview(release, values={"debug": True}, chart_version="2.0.0")
    assert "canary" not in refused.value.detail.lower()


def test_a_right_guess_at_a_secret_looks_like_a_wrong_one(release, preview):
    write_shop(release.app, subcharts=False)
    release.app.deploy("--set", "auth.token=canary-right")

    for path in ("tag", "token"):
        right, wrong = (
            shown(preview(release, values={"tag": it} if path == "tag" else {"auth": {path: it}}))
            for it in ("canary-right", "canary-wrong")
        )
        assert right.replace("canary-right", "canary-wrong") == wrong
