import difflib
import random

import pytest

from recovery.git.layout import CannotPatch, documents_in
from recovery.git.patching import masked_diff, patched
from recovery.git.rewriting import rewritten
from releases.fixes.difference import ABSENT, ChangedValue, Difference
from releases.kube.fields import with_value
from releases.rendering.values import is_same

VALUES = [
    *("v2", "1.10", "yes", "y", "", "it's", 'a "b"', "a: b", "# no", " x", "ü€😀", "12:30:45", "~"),
    *("two\nlines\n", "no\nend", "a, b]", 0, 20000000, 1.5, 1e-7, True, False),
    *([], [1, "2"], [{"name": "A", "value": "1"}], {"a": {"b": 1}}),
]
FLUX = """\
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: other, namespace: shop}
spec: {values: {tag: bad}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: app
spec:
  chart:
    spec:
      version: "2.0.0"  # pinned
  valuesFrom: [{kind: ConfigMap, name: more}]
  values:
    tag: bad
"""
K3S = """\
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: app, namespace: kube-system}
spec:
  targetNamespace: shop
  version: 2.0.0
  valuesContent: |-
    # why
    tag: bad
  set:
    a.b: 1
"""


def fix(*changes, **more):
    values = [
        ChangedValue(path=tuple(it[0].split(".")), name=it[0], before=it[1], after=it[2])
        for it in changes
    ]
    return Difference(values=values, **more)


def some_file(pick):
    """A text in a random layout, and the line of each single value in it."""
    step, lines, places = pick.choice([2, 3, 4]), [], {}

    def scalar():
        return pick.choice(["old", "'old'", '"old"', "7", "true"])

    def write(path, column):
        for key in pick.sample("abcde", pick.randint(1, 3)):
            lines.extend(pick.choice([[], [], [""], [f"{' ' * column}# about {key}"]]))
            head, note = f"{' ' * column}{key}:", pick.choice(["", "  # note", " "])
            form = pick.choice(["scalar", "scalar", "map", "flow", "list", "block", "empty"])
            if form == "map" and len(path) < 3:
                lines.append(head + note)
                write((*path, key), column + step)
                continue
            places[(*path, key, *{"flow": ("x",), "list": (1,)}.get(form, ()))] = len(lines) + 2 * (
                form == "list"
            )
            dash = " " * (column + pick.choice([0, step]))
            lines.extend(
                {
                    "flow": [f"{head} {{x: {scalar()},  z: 1}}{note}"],
                    "list": [head, f"{dash}- first", f"{dash}- {scalar()}{note}", f"{dash}- last"],
                    "block": [f"{head} |", f"{' ' * (column + step)}text"],
                    "empty": [head + note],
                }.get(form, [f"{head}  {scalar()}{note}"])
            )

    write((), 0)
    newline = pick.choice(["\n", "\r\n"])
    return pick.choice(["", "\ufeff"]) + newline.join([*lines, ""]), places, newline


@pytest.mark.parametrize("seed", range(8))
def test_only_the_values_own_bytes_change(seed):
    pick = random.Random(seed)
    for _ in range(40):
        text, places, newline = some_file(pick)
        path, line = pick.choice(sorted(places.items(), key=str))
        value, old = pick.choice([*VALUES, None]), documents_in(text)[0].value
        if is_new := pick.random() < 0.3 and isinstance(path[-1], str) and value is not None:
            path = (*path[:-1], "new", "key")

        result = rewritten(text, 0, path, ABSENT if value is None else value)

        assert is_same(
            documents_in(result)[0].value
            if result.strip("\ufeff\r\n") and documents_in(result)
            else {},
            with_value(old, path, value),
        ), (text, result)
        assert newline == "\n" or "\n" not in result.replace(newline, "")
        before, after = text.split(newline), result.split(newline)
        steps = difflib.SequenceMatcher(None, before, after, False).get_opcodes()
        lost = [it for tag, start, end, *_ in steps if tag != "equal" for it in before[start:end]]
        if value is not None:
            own = before[line : line + 1 + before[line].endswith("|")]
            assert set(lost) <= set(own if not is_new or "{" in own[0] else ()), (text, result)
            assert result.count("# note") == text.count("# note")


@pytest.mark.parametrize(
    ("text", "change", "expected"),
    [
        ("tag:  'bad'  # why\n", ("tag", "bad", "it's"), "tag:  'it''s'  # why\n"),
        ("tag: bad", ("tag", "bad", "1.10"), 'tag: "1.10"'),
        ("a:\n    b: 1\n", ("a.c.d", ABSENT, 2), "a:\n    b: 1\n    c:\n        d: 2\n"),
        ("a: {}  # none\n", ("a.b", ABSENT, 1), "a:  # none\n  b: 1\n"),
        ("# empty\n", ("a", ABSENT, 1), "# empty\na: 1\n"),
        ("a: 1\nb: 2\n", ("a", 1, ABSENT), "b: 2\n"),
        ("a: 1\n", ("b", ABSENT, None), "a: 1\nb: null\n"),
        ("a:\n- 1 # one\n- 2\n- 3 # c\n", ("a", [1, 2, 3], [1, 3]), "a:\n- 1 # one\n- 3 # c\n"),
        ("a:\n- 1 # one\n- 3\n", ("a", [1, 3], [1, 2, 3]), "a:\n- 1 # one\n- 2\n- 3\n"),
        ("tag: good\n", ("tag", "bad", "good"), "tag: good\n"),
    ],
)
def test_a_values_file(text, change, expected):
    result = patched(text, "app", "shop", fix(change))
    assert (result.text, result.left_out) == (expected, {})


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("image: {tag: other}", "moved on"),
        ("image: {tag: '${TAG}'}", "template"),
        ("other: 1", "--set or another file"),
        ("x: &x {tag: bad}\nimage: *x", "anchor"),
        ("image: {tag: &t bad}\nother: *t", "anchor"),
        ("image: &i {tag: bad}\nother: *i", "anchor"),
        ("x: &x {tag: bad}\nimage: {<<: *x, a: 1}", "anchor"),
    ],
)
def test_a_value_that_is_not_plainly_there_is_left_out(text, why):
    result = patched(text, "app", "shop", fix(("image.tag", "bad", "good")))
    assert (result.text, why in result.left_out["image.tag"]) == (text, True)


@pytest.mark.parametrize(
    "text",
    [
        "tag: {{ .Values.tag }}: a",
        "- a",
        "a: 1\n---\na: 2",
        "sops: {mac: x}",
        K3S.replace("app", "b"),
    ],
)
def test_a_file_that_holds_no_plain_values_is_refused(text):
    with pytest.raises(CannotPatch):
        patched(text, "app", "shop", fix(("tag", "bad", "good")))


def test_a_helm_release_and_a_helm_chart_among_other_documents():
    back = fix(("tag", "bad", "good"), ("a.b", 1, 2), versions=("2.0.0", "1.0.0"))

    flux, k3s = (patched(each, "app", "shop", back) for each in (FLUX, K3S))

    assert flux.text == FLUX.replace("    tag: bad", "    tag: good").replace("2.0.0", "1.0.0")
    assert "valuesFrom" in flux.left_out["a.b"]
    assert k3s.text == K3S.replace("bad", "good").replace("2.0.0", "1.0.0").replace("b: 1", "b: 2")
    added = patched(K3S, "app", "shop", fix(("new.key", ABSENT, 1))).text
    assert "    tag: bad\n    new:\n      key: 1\n  set:" in added


def test_no_secret_is_written_or_shown():
    old = "password: canary-one\ndsn: canary-two # or token=canary-3456789\ntag: bad\nkey: old\n"
    wanted = fix(("tag", "bad", "good"), ("key", "old", "canary-new"), secrets=["canary-two"])
    wanted.values[1].changes_secret = True

    result = patched(old, "app", "shop", wanted)

    assert (result.text, list(result.left_out)) == (old.replace("bad", "good"), ["key"])
    diff = masked_diff("a.yaml", old, result.text, wanted.secrets)
    assert "canary" not in diff
    assert "@@ -1,4 +1,4 @@\n password: [hidden]\n" in diff
    assert "-tag: bad\n+tag: good\n" in diff
