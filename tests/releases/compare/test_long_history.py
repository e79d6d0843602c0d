"""A loop leaves hundreds of revisions: a comparison skips most, and misses nothing."""

import pytest

from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map
from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.helm.storage import Storage
from releases.models import Revision
from releases.observe import compare_release

pytestmark = pytest.mark.django_db


def test_a_long_loop_is_decoded_once_and_what_it_left_is_found(app3, mirrored, viewer, monkeypatch):
    install(app3, config_map("settings", run="1"))
    [first], storage = app3.records(), Storage("secret", app3.namespace)
    info = {**first["info"], "status": "failed", "description": 'Upgrade "app" failed: no'}
    for number in range(2, 61):
        leaked = {"leaked": "yes"} if number == 20 else {}
        manifest = dump_yaml(config_map("settings", run=str(number), **leaked))
        record = Record({**first, "version": number, "info": info, "manifest": manifest})
        app3.api.request("POST", storage.collection_path, storage.body(record))
    app3.patch("configmap", "settings", {"data": {"leaked": "yes"}}, manager="helm")
    release = mirrored(app3.namespace)
    compare_release(caller=viewer, release=release, target=1)
    decoded, decode = [], Revision.record
    monkeypatch.setattr(Revision, "record", lambda row: decoded.append(row.number) or decode(row))

    [settings] = compare_release(caller=viewer, release=release, target=1).resources

    assert [(it.path, it.target) for it in settings.changes] == [("data.leaked", None)]
    assert sorted(set(decoded)) == [1, 2, 20, *range(51, 61)]

    # A record that is rewritten is looked at again.
    manifest = dump_yaml(config_map("settings", run="30", later="yes"))
    record = Record({**first, "version": 30, "info": info, "manifest": manifest})
    app3.api.request("PUT", storage.path("app", 30), storage.body(record))
    app3.patch("configmap", "settings", {"data": {"later": "yes"}}, manager="helm")
    release = mirrored(app3.namespace)
    [settings] = compare_release(caller=viewer, release=release, target=1).resources
    assert {it.path for it in settings.changes} == {"data.leaked", "data.later"}
