import base64
import json
import random
import string

import pytest

from refloat.sandbox.objects import config_map, deployment, secret
from releases.helm.record import Record
from releases.masking.hiding import CHANGED, HIDDEN, mask_object, mask_pair, redact
from releases.masking.secrets import Secrets, secrets_of


def base64_of(text):
    return base64.b64encode(text.encode()).decode()


def dumps_of(value):
    quoted = json.dumps(value)
    whole = json.dumps({"data": {"key": value}})
    return [
        f"spec: Invalid value: {whole}: field is immutable",
        f'Secret "login" is invalid: patch: Invalid value: {json.dumps(whole)}: wrong type',
        f"Invalid value: core.PodSpec{{Env:[]core.EnvVar{{core.EnvVar{{Value:{quoted}}}}}}}: no",
        f"The order in patch list:\n[map[name:MODE value:{value}]]\n doesn't match",
        f"error found in #10 byte of ...|{value}|..., bigger context ...|{value}|...",
        f"data[key]: Invalid value: {quoted}: must be valid",
        f'pod updates may not change fields\n@@ -1,2 +1,2 @@\n-  "Value": {quoted}\n+  "Value": ""',
        f"cut short: {whole[:-3]}",
    ]


@pytest.mark.parametrize("seed", range(40))
def test_a_dumped_value_is_hidden_although_no_record_knows_it(seed):
    rng = random.Random(seed)
    noise = "".join(rng.choices(string.punctuation + " é", k=rng.randint(0, 8)))
    for text in dumps_of(f"qzhead{noise}qztail"):
        assert "qz" not in redact(text), text


@pytest.mark.parametrize("seed", range(40))
def test_a_known_value_is_hidden_plain_and_in_base64(seed):
    rng = random.Random(seed)
    values = ["".join(rng.choices(string.ascii_letters + "/+ &'", k=14)) + "x" for _ in range(4)]
    env = [{"name": "PLAIN", "value": values[1]}]
    objects = [secret("login", key=values[0]), deployment("web", container={"env": env})]
    manifest = "\n---\n".join(map(json.dumps, objects))
    record = Record(
        {"manifest": manifest, "config": {"db": {"password": values[2]}, "x": values[3]}}
    )
    for value in values:
        for form in (value, base64_of(value)):
            assert redact(f"denied, {form}, by policy", [record]) == f"denied, {HIDDEN}, by policy"


def test_what_is_no_secret_stays_readable():
    objects = [secret("postgres", user="postgres"), deployment("postgres")]
    manifest = "\n---\n".join(map(json.dumps, objects))
    record = Record({"manifest": manifest, "config": {"label": "matchLabels"}})
    text = 'Deployment "postgres" is invalid: spec.selector.matchLabels: field is immutable'
    assert redact(text, [record]) == text
    assert mask_object(objects[1], secrets_of([record])) == objects[1]


def test_a_diff_ends_where_helms_next_error_begins():
    text = 'is immutable\n@@ -1 +1 @@\n-a\n+b\n && cannot patch "web"'
    assert redact(text) == f'is immutable\n{HIDDEN}\n && cannot patch "web"'


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("level: info\npassword: hunter2\nport: 80", f"level: info\npassword: {HIDDEN}\nport: 80"),
        ("--api-key=hunter2", f"--api-key={HIDDEN}"),
        ("postgres://app:hunter2@db/app", f"postgres://app:{HIDDEN}@db/app"),
        ("- routing_key: hunter2", f"- routing_key: {HIDDEN}"),
        ("slack_api_url: https://chat.invalid/T0/hunter2", f"slack_api_url: {HIDDEN}"),
        ("secretName: login", "secretName: login"),
    ],
)
def test_text_under_a_secret_looking_key_is_hidden(given, shown):
    assert mask_object(config_map("settings", file=given))["data"]["file"] == shown


def test_a_copy_in_an_annotation_is_hidden():
    copy = {"kubectl.kubernetes.io/last-applied-configuration": '{"data":{"a":"aHVudGVyMg=="}}'}
    masked = mask_object({"kind": "Secret", "metadata": {"annotations": copy}})
    assert list(masked["metadata"]["annotations"].values()) == [HIDDEN]


def test_a_hidden_value_still_shows_whether_it_changed():
    before, after = secret("login", same="one", other="two"), secret("login", same="one", other="2")
    old, new = mask_pair(before, after, Secrets())
    assert old["stringData"] == {"same": HIDDEN, "other": HIDDEN}
    assert new["stringData"] == {"same": HIDDEN, "other": CHANGED}


@pytest.mark.parametrize(
    "text",
    [
        'cannot patch "tls" with kind Secret: Secret "tls" is invalid: type: field is immutable',
        'cannot patch "db" with kind ExternalSecret: admission webhook "a" denied the request',
        'Secret in version "v1" cannot be handled as a Secret: illegal base64 data at input byte 3',
        "applying object shop/tls /v1, Kind=Secret: Apply failed with 1 conflict",
    ],
)
def test_an_error_about_a_secret_is_no_secret(text):
    assert redact(f"{text}; token: hunter2") == f"{text}; token: {HIDDEN}"
