import pytest

from releases.fixes.difference import Verdict, difference_of
from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.masking.secrets import secrets_of
from releases.masking.values import ManifestText


def difference(old, new, kind="ConfigMap"):
    """Of two revisions that print their values into one object."""
    part = "stringData" if kind == "Secret" else "data"
    bodies = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, part: {"all": dump_yaml(it)}}
        for it in (old, new)
    ]
    records = [
        Record({"config": it, "manifest": dump_yaml(body)})
        for it, body in zip((old, new), bodies, strict=True)
    ]
    texts = [ManifestText([each], [each], secrets_of(records)) for each in bodies]
    found = difference_of(*records, texts, [])
    assert [found.verdict_on(each) for each in records] == [Verdict.UNDOES, Verdict.CARRIES]
    return found


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ({"tag": "sha-3f9a2c1"}, {"tag": "sha-9be41d7"}, 'Set tag to "sha-9be41d7".'),
        ({"probe": {"httpGet": {"port": 80}}}, {}, "Remove the value probe."),
        ({}, {"probe": None}, "Set probe to null."),
        ({"context": None}, {}, "Remove the value context."),
    ],
)
def test_what_the_source_must_say(old, new, line):
    assert list(difference(old, new).lines()) == [line]


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        ({"url": "postgres://app:changeme@db:5432/app"}, "ConfigMap"),
        ({"args": ["--password=changeme"]}, "ConfigMap"),
        ({"clients": {"changeme9Xq2LmZp7Rt4VwB8": "alice"}}, "Secret"),
    ],
)
def test_a_secret_in_any_part_of_a_value_is_left_out(new, kind):
    found = difference({}, new, kind)
    assert found.values[0].changes_secret
    assert "changeme" not in repr([*found.lines(), found.snippet()])
