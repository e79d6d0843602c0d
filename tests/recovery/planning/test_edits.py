from dataclasses import replace

import pytest

from access.refusals import BadInput
from recovery.choices.edits.applying import apply_edits
from recovery.choices.edits.edit import Edit
from recovery.choices.edits.others import left_behind
from recovery.choices.edits.paths import parse_path
from recovery.choices.edits.sources import StoredValues
from refloat.sandbox.objects import config_map, deployment, named
from releases.helm.manifest import documents_in
from releases.kube.fields import leaves, path_text, value_at
from releases.masking.secrets import secrets_of
from releases.rendering.values import set_flag
from tests.recovery.planning.records import subject

WEB = "spec.template.spec.containers[web]"
CONTAINER = {
    "args": ["--verbose", "--password", "abc"],
    "env": [{"name": "API_KEY", "value": "canary-key"}, {"name": "PORT", "value": 8080}],
    "ports": [{"containerPort": 80}],
}
OBJECTS = (
    deployment("web", "v2-typo", replicas=3, container=CONTAINER),
    config_map("settings", **{"app.conf": "a", "url": "db://me:canary-password@old-host/db"}),
)


def edited(*edits, **options):
    return apply_edits(subject(*OBJECTS, **options), [Edit(*each) for each in edits])


def sources(stored, edit):
    known = StoredValues(stored.target.record, secrets_of(stored.stored_records))
    return known, known.sources(apply_edits(stored, [edit])[1][0])


def test_every_path_that_the_diff_prints_is_read_back():
    twice = deployment("web", container={"env": [{"name": "A.b", "value": it} for it in "12"]})
    for body in (*OBJECTS, twice):
        for path in leaves(body):
            assert parse_path(path_text(path), body) == path


@pytest.mark.parametrize(
    ("path", "value", "read_at", "expected"),
    [
        (f"{WEB}.image", "a:1", None, "a:1"),
        (" .spec.template.spec.containers[0].image ", "a:1", f"{WEB}.image", "a:1"),
        ("spec.replicas", 0, None, 0),
        ("spec.replicas", None, None, None),
        (f"{WEB}.resources.limits.memory", "1Gi", None, "1Gi"),
        ('metadata.labels["example.com/tier"]', "yes", None, "yes"),
        ("metadata.labels[example.com/tier]", "1", 'metadata.labels["example.com/tier"]', "1"),
        (f"{WEB}.env[NEW]", {"value": "1"}, None, {"name": "NEW", "value": "1"}),
        (f"{WEB}.env[PORT]", None, f"{WEB}.env", CONTAINER["env"][:1]),
        (f"{WEB}.ports[1]", {"containerPort": 81}, f"{WEB}.ports[1].containerPort", 81),
    ],
)
def test_the_recorded_manifest_holds_the_edit(path, value, read_at, expected):
    target, _ = edited(("deployment/web", path, value))

    web, settings = documents_in(target.record.manifest)
    assert value_at(web.body, parse_path(read_at or path, web.body)) == expected
    assert (web.body, settings.body) == (target.documents[0].body, OBJECTS[1])
    assert documents_in(target.revision.manifest)[0].body == OBJECTS[0]


@pytest.mark.parametrize(
    ("path", "value", "refusal"),
    [
        ("kind", "Job", "identify the resource"),
        ("metadata.name", "other", "identify the resource"),
        ("metadata.namespace", "other", "identify the resource"),
        ("metadata", {"name": "other"}, "identify the resource"),
        ("apiVersion", "example.com/v1", "same API group"),
        ("apiVersion", None, "cannot be read"),
        ("metadata.labels", "text", "cannot be read"),
        ('metadata.annotations["helm.sh/hook"]', "pre-upgrade", "helm.sh/hook"),
        ("", 1, "cannot be read"),
        ("spec..replicas", 1, "cannot be read"),
        ("spec.template.spec.containers[web", 1, "cannot be read"),
        ("a." * 50 + "a", 1, "cannot be read"),
        ("spec.template.spec.containers[wbe].image", "a", r"no item \[wbe\]. It has: \[web\]"),
        ("spec.template.spec.containers.image", "a", "is a list"),
        ("spec.replicas.max", 1, "single value"),
        ("spec.paused", None, "does not set"),
        ("spec.replicas", 3, "already has that value"),
        ("spec.replicas", float("nan"), "not valid JSON"),
        (f"{WEB}.image", "\ud800", "not valid JSON"),
        pytest.param(f"{WEB}.image", "a" * 300_000, "larger than", id="large"),
        (f"{WEB}.env[NEW]", "text", "must be a map"),
        (f"{WEB}.env[API_KEY].value", "[hidden]", "holds the mask"),
        (f"{WEB}.args[1]", "--print", "move or reveal"),
        (f"{WEB}.args[0]", None, "move or reveal"),
        (f"{WEB}.env[API_KEY].name", "GREETING", "move or reveal"),
    ],
)
def test_an_edit_is_refused(path, value, refusal):
    with pytest.raises(BadInput, match=refusal) as refused:
        edited(("Deployment/web", path, value))
    assert "canary" not in refused.value.detail


def test_edits_that_overlap_or_name_no_single_resource_are_refused():
    with pytest.raises(BadInput, match="overlap"):
        edited(
            ("Deployment/web", f"{WEB}.ports", []), ("Deployment/web", f"{WEB}.ports[0].name", "a")
        )
    with pytest.raises(BadInput, match="no resource 'Service/web'"):
        edited(("Service/web", "spec.type", "NodePort"))
    twins = [named("v1", "ConfigMap", "a", metadata={"namespace": it}) for it in ("one", "two")]
    with pytest.raises(BadInput, match=r"keys: \w{20} \(namespace one\), \w{20} \(namespace two\)"):
        apply_edits(subject(*twins), [Edit("ConfigMap/a", "data.a", "1")])


IMAGE = ("Deployment/web", f"{WEB}.image", "example.invalid/web:v2")
IMAGE_VALUES = {"image": {"repository": "example.invalid/web", "tag": "v2-typo"}, "replicas": 2}


@pytest.mark.parametrize(
    ("edit", "values", "defaults", "flag", "corrected"),
    [
        (IMAGE, {"tag": "v2-typo"}, {"other": "v2-typo"}, "--set tag=v2", {"tag": "v2"}),
        (IMAGE, {"tag": "v2-typo"}, {"tag": "v1"}, "--set tag=v2", {"tag": "v2"}),
        (IMAGE, {}, IMAGE_VALUES, "--set image.tag=v2", {"image": {"tag": "v2"}}),
        (
            (*IMAGE[:2], "example.invalid/web:2"),
            {"t": "v2-typo"},
            {},
            "--set-string t=2",
            {"t": "2"},
        ),
        (IMAGE, {}, {"a.b": [1, "v2-typo"]}, r"--set 'a\.b[1]=v2'", {"a.b": [1, "v2"]}),
        (("Deployment/web", "spec.replicas", 5), {"n": 3}, {}, "--set n=5", {"n": 5}),
        (
            ("Deployment/web", f"{WEB}.env[API_KEY].value", "canary-new"),
            {"apiKey": "canary-key"},
            {},
            "--set apiKey=canary-new",
            {"apiKey": "canary-new"},
        ),
        # None, part of a word, a change beyond the value, and a mere type.
        (IMAGE, {"tag": "v9"}, {}, "", None),
        ((*IMAGE[:2], "example.invalid/web:v2-fix"), {"word": "typo"}, {}, "", None),
        ((*IMAGE[:2], "other/web:v2"), IMAGE_VALUES, {}, "", None),
        (("Deployment/web", f"{WEB}.env[PORT].value", "8080"), {"port": 8080}, {}, "", None),
        # Tracing the host would tell whether the password beside it was guessed.
        (
            ("ConfigMap/settings", "data.url", "db://me:canary-password@new-host/db"),
            {"host": "old-host"},
            {},
            "",
            None,
        ),
    ],
)
def test_the_value_that_is_rendered_first(edit, values, defaults, flag, corrected):
    stored = subject(*OBJECTS, values=values, defaults=defaults)
    known, found = sources(stored, Edit(*edit))

    assert [
        (set_flag(path, it, is_text=isinstance(it, str)), known.with_leaf(values, path, it))
        for path, it in found[:1]
    ] == ([(flag, corrected)] if flag else [])
    assert apply_edits(stored, [Edit(*edit)])[0].record.values == values


def test_quoting_a_masked_value_does_not_let_another_edit_uncover_it():
    quote = ("Deployment/web", f"{WEB}.args[2]", None, True)
    assert edited(quote)[1][0].shown.after == "[hidden]"
    with pytest.raises(BadInput, match="move or reveal"):
        edited(("Deployment/web", f"{WEB}.args[1]", "--print"), quote)


@pytest.mark.parametrize(
    ("values", "traced"),
    [
        ({"user": "web", "password": "web"}, ["password"]),
        ({"user": "web"}, []),
    ],
)
def test_tracing_does_not_say_what_else_a_masked_value_equals(values, traced):
    web = deployment("web", container={"env": [{"name": "PASSWORD", "value": "web"}]})
    edit = Edit("Deployment/web", f"{WEB}.env[PASSWORD].value", "new")

    _, found = sources(subject(web, values=values), edit)

    assert [path_text(path) for path, _ in found] == traced


def test_an_edit_names_the_fields_that_changed_together_with_it():
    def web(tag):
        init = [{"name": "migrate", "image": f"example.invalid/migrate:{tag}"}]
        body = deployment("web", tag)
        body["spec"]["template"]["spec"]["initContainers"] = init
        return body

    stored = replace(subject(web("v2-typo")), last_good=subject(web("v1")).target.record)
    init = Edit(IMAGE[0], "spec.template.spec.initContainers[migrate].image", "migrate:v2")

    (one,) = left_behind(stored, *apply_edits(stored, [Edit(*IMAGE)]))

    assert one.endswith(
        "as they are: spec.template.spec.initContainers[migrate].image of Deployment web."
    )
    assert not list(left_behind(stored, *apply_edits(stored, [Edit(*IMAGE), init])))
