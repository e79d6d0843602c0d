import io
import json
import random
import subprocess
import tarfile

import pytest

from refloat.sandbox import programs
from releases.helm.given_values import UnreadableValues, given_values, read_values
from releases.rendering.generated import Generated
from releases.rendering.package import BadChart, Chart
from releases.rendering.values import BadValues, change_to, new_templates, reused, unmasked

SETS = [
    r"a.b=1,a.c=007,d=1.10,e=TRUE,f=,g=-5,h={1,x,true},i\.j=k\,l,m[1].n=o,p[0][1]=q,r=a=b",
    "a.b=2,s=9223372036854775808,t=ü",
]


def test_flags_are_read_as_helm_reads_them(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: a, version: 1.0.0}")
    (tmp_path / "templates/all.yaml").write_text("it: {{ toJson .Values }}")
    file = "a: {z: y}\nm: [first]\nwhen: 2026-01-02\nmode: 0644\n"
    (tmp_path / "given").write_text(file)
    as_json, as_text = ['u={"v": [1, null]},a.b=3'], ["w=1,x={2,true}"]
    flags = [f"--values={tmp_path}/given", *(f"--set={it}" for it in SETS)]
    flags += [f"--set-json={as_json[0]}", f"--set-string={as_text[0]}"]

    printed = subprocess.check_output([programs.helm(4), "template", tmp_path, *flags], text=True)

    by_helm = json.loads(printed.partition("it: ")[2])
    assert given_values([file], as_json, SETS, as_text) == by_helm


@pytest.mark.parametrize("flag", ["a", "a=1,b", "=1", "a[99999]=1", "a={1", "a..b=1"])
def test_a_flag_that_cannot_be_read_is_refused(flag):
    with pytest.raises(UnreadableValues):
        given_values(sets=[flag])


def test_a_values_file_as_people_save_it():
    assert read_values("\ufeff---\r\na: 1 # why\r\n---\r\nb: 2\r\n") == {"a": 1, "b": 2}
    assert read_values("# nothing\n") == {}
    with pytest.raises(UnreadableValues, match="line 4"):
        read_values("a: 1\n---\nb: 1\nc: d: e\n")


@pytest.mark.parametrize("seed", range(50))
def test_the_change_between_two_values_gives_the_second(seed):
    pick = random.Random(seed)

    def some(depth=0):
        leaves = [1, True, "1", [], [{"a": 1}], ""]
        keys = pick.sample("abcd", pick.randrange(4))
        return {
            k: some(depth + 1) if depth < 3 and pick.random() < 0.5 else pick.choice(leaves)
            for k in keys
        }

    old, new = some(), some()

    merged = reused(old, change_to(old, new))
    assert json.dumps(merged, sort_keys=True) == json.dumps(new, sort_keys=True)
    assert change_to(old, old) == {}


def test_a_mask_stands_for_the_stored_value_only_where_it_was_shown():
    stored = {"env": [{"name": "KEY", "value": "real"}], "url": "db://me:real@old"}
    masked = {"env": [{"name": "KEY", "value": "[hidden]"}], "url": "db://me:[hidden]@old"}
    added = {"name": "A", "value": "1"}

    given = masked | {"env": [added, *masked["env"]]}

    assert unmasked(given, masked, stored) == stored | {"env": [added, *stored["env"]]}
    for moved in ({"url": "db://me:[hidden]@new"}, {"env": [{"name": "B", "value": "[hidden]"}]}):
        with pytest.raises(BadValues, match="Type the whole value"):
            unmasked(moved, masked, stored)


@pytest.mark.parametrize(
    ("values", "is_new"),
    [
        ({"a": "{{ .Release.Name }}"}, False),
        ({"b": "{{ .Release.Name }}"}, True),
        ({"b": [{"{{ . }}": 1}]}, True),
        ({"b": "half {"}, True),
        ({"b": '{"json": {"a": 1}}'}, False),
    ],
)
def test_template_syntax_counts_unless_it_is_stored_at_that_place(values, is_new):
    assert bool(new_templates(values, [{"a": "{{ .Release.Name }}"}])) == is_new


def test_a_certificate_is_never_mixed_from_two():
    def pem(*lines):
        return "\n".join(["-----BEGIN CERTIFICATE-----", *lines, "-----END CERTIFICATE-----"])

    old, new = (pem("old", "one"), pem("old", "two")), (pem("new", "six"), pem("new", "ten"))

    assert Generated({}, {}).kept(pem("old", "own"), old, new) == pem("old", "own")


def packed(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def test_no_schema_in_a_package_keeps_a_reference_to_the_outside():
    schema = b'{"$schema": "file:///a", "items": {"$ref": "http://b"}, "not": {"$ref": "#/items"}}'
    about = b"{name: a, version: 1.0.0}"
    inner = packed({"b/Chart.yaml": about, "b\\.\\values.schema.json": schema})
    outer = {"a/Chart.yaml": about, "a/x/../values.schema.json": schema, "a/charts/b.tgz": inner}

    given = Chart.of_package(Chart.of_package(packed(outer)).archive).files

    schemas = [json.loads(data) for name, data in given.items() if name.endswith(".json")]
    assert schemas == [{"items": {}, "not": {"$ref": "#/items"}}] * 2


@pytest.mark.parametrize(
    "data",
    [b"", b"kind: Service", packed({"a/README": b""}), b"\x1f\x8b\x08"],
    ids=["empty", "manifest", "other archive", "cut"],
)
def test_what_is_no_chart_is_refused(data):
    with pytest.raises(BadChart):
        Chart.of_package(data)


def test_an_item_never_gets_its_neighbours_secret():
    stored = {"users": [{"id": 1, "password": "one"}, {"id": 2, "password": "two"}]}
    masked = {"users": [{"id": each, "password": "[hidden]"} for each in (1, 2)]}

    assert unmasked({"users": masked["users"][1:]}, masked, stored) == {
        "users": stored["users"][1:]
    }
    with pytest.raises(BadValues):
        unmasked({"keys": ["[hidden]"]}, {"keys": ["[hidden]"] * 2}, {"keys": ["one", "two"]})


def test_a_change_beside_a_generated_text_with_punctuation_is_kept():
    old, new = (
        [f"key: {it}\nlevel: {level}" for it in pair]
        for level, pair in (("debug", ("a!b", "c,d;e")), ("info", ("f g", "h#i.j")))
    )

    assert Generated({}, {}).kept("key: own?\nlevel: debug", old, new) == "key: own?\nlevel: info"
