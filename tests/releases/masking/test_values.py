import base64
import json

import pytest

from refloat.sandbox.objects import config_map, deployment, named, secret
from releases.helm.record import Record
from releases.masking.hiding import CHANGED, HIDDEN
from releases.masking.secrets import secrets_of
from releases.masking.values import ManifestText, values_diff


def revision(values, *documents, defaults=None):
    manifest = "\n---\n".join(map(json.dumps, documents))
    return Record(
        {"manifest": manifest, "config": values, "chart": {"values": defaults}}
    ), documents


def changes(*revisions):
    records = [record for record, _ in revisions]
    texts = [ManifestText(each, each, secrets_of(records)) for _, each in revisions]
    return [(it.path, it.before, it.after) for it in values_diff(*records, *texts)]


def env(name, value):
    return deployment("web", container={"env": [{"name": name, "value": str(value)}]})


def stored(value):
    data = {"any": base64.b64encode(str(value).encode()).decode()}
    return named("v1", "Secret", "login", data=data)


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


@pytest.mark.parametrize(
    ("path", "old", "new", "render"),
    [
        ("image.tag", "1.4", "1.5", lambda tag: deployment("web", tag)),
        ("image.tag", "1.4", "1.5", lambda tag: deployment("web", f"v{tag}")),
        ("logLevel", "info", "debug", lambda level: env("LOG_LEVEL", level)),
        ("nameLabel", "role", "app.kubernetes.io/name", lambda it: deployment("web", label=it)),
        ("replicas", 1, 3, lambda _: secret("login", password="x1y3z")),
        ("auth.secret.create", True, False, lambda _: config_map("unused")),
        ("existingSecret", "old-login", "new-login", lambda name: config_map("a", b=name)),
    ],
)
def test_an_ordinary_setting_is_shown(path, old, new, render):
    sides = [revision(nested(path, each), render(each)) for each in (old, new)]
    assert changes(*sides) == [(path, old, new)]


@pytest.mark.parametrize(
    ("path", "old", "new", "render"),
    [
        ("unused", "first", "second", lambda _: config_map("unused")),
        ("greeting", "first", "second", stored),
        ("number", 123456, 654321, stored),
        ("number", 123456, 654321, lambda it: secret("login", conf=f"a: 1\nb: {it}")),
        ("number", 123456, 654321, lambda it: env("DB_PASSWORD", it)),
        ("greeting", "first", "second", lambda it: secret("login", **{it: it})),
        ("pinCode", 1234, 4321, lambda _: config_map("unused")),
        ("db.password", "web", "app", lambda _: deployment("web")),
        ("credentials.pair", 12, 34, lambda _: config_map("unused")),
        ("part", "orde", "rder", lambda _: config_map("a", b="orders")),
    ],
)
def test_anything_else_shows_only_that_it_changed(path, old, new, render):
    sides = [revision(nested(path, each), render(each)) for each in (old, new)]
    assert changes(*sides) == [(path, HIDDEN, CHANGED)]


def test_a_url_is_shown_as_the_manifest_shows_it():
    urls = [f"postgres://app:qzKx7w@{host}/shop" for host in ("old", "new")]
    [(_, *shown)] = changes(*(revision({"url": it}, config_map("a", url=it)) for it in urls))
    assert shown == [url.replace("qzKx7w", HIDDEN) for url in urls]


def test_an_added_list_item_is_masked_field_by_field():
    items = [{"name": "MODE", "value": "fast"}, {"name": "API_TOKEN", "value": "fast"}]
    web = deployment("web", container={"env": items[:1]})
    assert changes(revision({}), revision({"env": items[:1]}, web)) == [("env", None, items[:1])]
    assert changes(revision({"env": items[:1]}, web), revision({"env": items}, web)) == [
        ("env[API_TOKEN]", None, HIDDEN)
    ]


def test_a_key_that_is_a_secret_is_hidden():
    [(path, _, after)] = changes(revision({}), revision({"tokens": {"qz7Kx93Lm": "alice"}}))
    assert (path, after) == ("tokens[hidden]", HIDDEN)


def test_a_key_that_a_secret_holds_is_hidden():
    old, new = (
        revision({"clients": {token: 1, "ci": 1}}, secret("login", csv=f"{token},1\nci,1"))
        for token in ("qz7Kx93Lm", "qz4Rr81Tt")
    )
    assert [path for path, *_ in changes(old, new)] == ["clients[hidden]"] * 2
    assert "qz" not in str(changes(revision({}), new))
    assert "ci" in str(changes(revision({}), new))


def test_the_charts_defaults_count_and_come_last():
    old = revision({"off": 1}, defaults={"a": 1, "replicas": 1, "removed": 5})
    new = revision({"replicas": 2, "removed": None}, defaults={"a": 2, "replicas": 1, "removed": 5})
    assert changes(old, new) == [
        ("off", 1, None),
        ("removed", 5, None),
        ("replicas", 1, 2),
        ("a", 1, 2),
    ]
