"""Each form in which Helm prints an upgrade, and the files that people upload by mistake."""

import gzip
import json
import shutil
from itertools import product

import pytest

from refloat.sandbox.objects import config_map, hook, secret
from releases.helm.manifest import MAX_UPLOAD_BYTES, ManifestError
from releases.helm.record import unpack
from releases.helm.upload import parse_upload

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
TEXT = f"""Release "shop" has been upgraded. Happy Helming!
NAME: shop
LAST DEPLOYED: Tue Jan  1 00:00:00 2030
NAMESPACE: prod
STATUS: pending-upgrade
HOOKS:
MANIFEST:
---
# Source: app/templates/a.yaml
{HEAD}
NOTES:
hunter2: [
"""
RECORD = {
    "name": "shop",
    "namespace": "prod",
    "info": {"status": "pending-upgrade"},
    "chart": {"metadata": {"name": "app"}},
    "manifest": HEAD,
}


def bodies(upload):
    return sorted(json.dumps(each.body, sort_keys=True) for each in upload.documents)


def test_every_form_of_a_dry_run_holds_what_helm_template_prints(app):
    settings = config_map("settings", text="héllo\nNOTES:\nMANIFEST:\n")
    notes = {"templates/NOTES.txt": "Thanks\n---\nMANIFEST:\nnot: [yaml\n"}
    app.chart("1.0.0", settings, secret("login", a="b"), hook("h", "1", "pre-install"), files=notes)
    expected = bodies(parse_upload(app.template().encode()))
    assert len(expected) == 3

    for flags in ((), ("--debug",), ("-o", "json"), ("-o", "yaml")):
        upload = parse_upload(app.deploy("--dry-run=server", "--set=tag=2", *flags).encode())
        assert bodies(upload) == expected, flags
        assert (upload.name, upload.namespace) == (app.name, app.namespace)
        assert (upload.record and upload.record.values) == ({"tag": 2} if "-o" in flags else None)
    with pytest.raises(ManifestError, match="without --hide-secret"):
        parse_upload(app.deploy("--dry-run=server", "--hide-secret").encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lead", ["", "Pulled: a/b:1\nDigest: sha256:0f\nWARNING: insecure\n"])
@pytest.mark.parametrize("text", [TEXT, json.dumps(RECORD, indent=2)], ids=["text", "json"])
def test_a_dry_run_reads_the_same_however_it_was_saved(text, lead, encoding):
    upload = parse_upload((lead + text).replace("\n", "\r\n").encode(encoding))
    assert [each.body["metadata"] for each in upload.documents] == [{"name": "a"}]
    assert (upload.name, upload.namespace) == ("shop", "prod")


def test_a_dry_run_is_only_for_its_own_release():
    upload = parse_upload(TEXT.replace("NAME: shop", "NAME:\xa0shop # pasted").encode())
    assert (
        upload.mismatch("shop", "prod", "") == upload.mismatch("shop", "flux-system", "prod") == ""
    )
    assert "not for shop in test" in upload.mismatch("shop", "test", "")
    assert "not for bank in prod" in upload.mismatch("bank", "prod", "prod")
    assert parse_upload(HEAD.encode()).mismatch("bank", "test", "") == ""


def test_a_record_without_its_chart_is_only_manifests():
    assert parse_upload(json.dumps({**RECORD, "chart": None}).encode()).record is None


MISTAKES = {
    "packaged chart.*--dry-run=server": gzip.compress(b"hunter2"),
    "values file.*--dry-run=server": "image:\n  tag: hunter2\nkind: Deployment\n",
    "values file.*helm template": '{"password": "hunter2"}',
    "Chart.yaml.*--dry-run=server": "apiVersion: v2\nname: hunter2\nversion: 1.0.0\n",
    "not been rendered.*--dry-run": f"{{{{- if .Values.hunter2 }}}}\n{HEAD}{{{{- end }}}}\n",
    "not been rendered.*helm template": HEAD.replace("name: a", 'name: "{{ .Release.Name }}"'),
    "larger than 16 MiB.*--dry-run=server": "#" * (MAX_UPLOAD_BYTES + 1),
    "error message from Helm": "Error: UPGRADE FAILED: hunter2\n",
    "status, with no manifest": TEXT.partition("HOOKS:")[0],
    "line 11: .*": TEXT.replace("kind: ConfigMap", "kind: a: hunter2"),
    "its field hooks has the wrong type": json.dumps({**RECORD, "hooks": "hunter2"}),
    "its manifest cannot be read. Document 1": json.dumps({**RECORD, "manifest": "hunter2"}),
    "invalid JSON": json.dumps(RECORD)[:-20],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_another_kind_of_file_is_named_and_never_quoted(message):
    data = MISTAKES[message]
    with pytest.raises(ManifestError, match=message) as refusal:
        parse_upload(data if isinstance(data, bytes) else data.encode())
    assert "hunter2" not in str(refusal.value)


def test_what_a_dependency_update_prints_changes_nothing(app):
    needs = "dependencies: [{name: part, version: 1.0.0, repository: 'file://part'}]\n"
    files = {
        "Chart.yaml": f"apiVersion: v2\nname: app\nversion: 1.0.0\n{needs}",
        "part/Chart.yaml": "apiVersion: v2\nname: part\nversion: 1.0.0\n",
        "part/templates/a.yaml": HEAD,
    }
    chart = app.chart("1.0.0", config_map("settings"), files=files)
    for flags in (None, (), ("-o", "json"), ("-o", "yaml")):
        shutil.rmtree(chart / "charts", ignore_errors=True)
        if flags is None:
            printed = app.template("--dependency-update")
        else:
            printed = app.deploy("--dependency-update", "--dry-run=server", *flags)
        assert "Saving 1 charts" in printed
        assert bodies(parse_upload(printed.encode())) == bodies(
            parse_upload(app.template().encode())
        )


def test_two_outputs_in_one_file_are_named(app):
    app.chart("1.0.0", config_map("a"), config_map("b"), files={"templates/NOTES.txt": "Thanks"})
    forms = [app.deploy("--dry-run=server", *it) for it in ((), ("-o", "json"), ("-o", "yaml"))]
    template = app.template()
    pairs = [
        *product(forms, forms),
        (template, template),
        (template, template.replace("app/", "b/")),
    ]
    for first, second in pairs:
        with pytest.raises(ManifestError, match="holds 2 outputs of Helm"):
            parse_upload((first + second).encode())


def test_commas_in_a_string_are_no_values():
    table = config_map("table", csv='1,"[{\\' * 400_000)
    assert parse_upload(json.dumps(table).encode()).documents[0].body == table
    record = json.dumps({**RECORD, "config": table["data"]}).encode()
    assert parse_upload(record).record.values == unpack(record).values == table["data"]
