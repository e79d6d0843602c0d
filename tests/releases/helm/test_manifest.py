import json
import random
import tracemalloc
from dataclasses import replace

import pytest

from releases.helm.manifest import (
    MAX_RESOURCES,
    MAX_UPLOAD_BYTES,
    ManifestError,
    ManifestTooLarge,
    parse_manifest,
    render_manifest,
)
from releases.helm.order import install_rank
from releases.helm.upload import parse_upload
from tests.releases.helm.values import PIECES

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
CLEAN = f"""---
# Source: app/templates/settings.yaml
{HEAD}data:
  note: |
    héllo 🌍
    Digest: stays
---
# Source: app/templates/web.yaml
# A comment.
apiVersion: v1
kind: Service
metadata:
  name: web
"""
BODIES = [document.body for document in parse_manifest(CLEAN)]
CRLF = CLEAN.replace("\n", "\r\n")
CHATTER = "Pulled: example.invalid/charts/app:1.0.0\nDigest: sha256:0f\n"
VARIANTS = {
    "CRLF": CRLF.encode(),
    "CRLF twice": CRLF.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined files with marks": CLEAN.replace("---", "\ufeff---").encode(),
    "PowerShell": (CHATTER.replace("\n", "\r\n") + CRLF).encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "no final newline": CLEAN.rstrip().encode(),
    "no first separator": CLEAN[4:].encode(),
    "empty documents": CLEAN.replace("---\n", "---\n\n---\n# Source: none\n---\n").encode(),
    "Helm's chatter": (CHATTER + CLEAN).encode(),
    "chatter without a separator": (CHATTER + CLEAN[4:]).encode(),
    "a directive": ("%YAML 1.1\n" + CLEAN).encode(),
    "JSON list": json.dumps({"apiVersion": "v1", "kind": "List", "items": BODIES}).encode(),
    "JSON array": json.dumps(BODIES, indent="\t").encode("utf-16"),
    "JSON lines": "\n".join(map(json.dumps, BODIES)).encode(),
    "JSON documents": "\n---\n".join(map(json.dumps, BODIES)).encode(),
}


def read_upload(data):
    return parse_upload(data).documents


def test_documents_keep_their_source_text_and_place():
    first, second = parse_manifest(CLEAN)
    assert first.body["data"] == {"note": "héllo 🌍\nDigest: stays\n"}
    assert (first.source, first.index, first.line) == ("app/templates/settings.yaml", 1, 3)
    assert (second.source, second.index, second.line) == ("app/templates/web.yaml", 2, 13)
    assert render_manifest([first, second]) == CLEAN


def test_a_document_without_text_is_written_from_its_body():
    first, second = parse_manifest(CLEAN)
    edited = replace(first, text="", body={**first.body, "data": {"on": "y"}})
    again = parse_manifest(render_manifest([edited, second]))
    assert (again[0].body, again[0].source) == (edited.body, first.source)
    assert again[1].text == second.text


def test_aliased_values_are_not_shared():
    [document] = parse_manifest(HEAD + "a: &x {p: 1}\nb: *x\n")
    document.body["a"]["p"] = 2
    assert document.body["b"] == {"p": 1}


@pytest.mark.parametrize("name", VARIANTS)
def test_an_upload_reads_the_same_however_it_was_saved(name):
    assert [document.body for document in read_upload(VARIANTS[name])] == BODIES


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{CLEAN}  a: [hunter2\n", r"Document 2 \(app/templates/web.yaml\), line 17: did not"),
        (f"{CLEAN}  a: 'hunter2\n\n\n", "Document 2 .*, line 17: found unexpected end"),
        (f"{CHATTER}{HEAD}---\nhunter2\n", "Document 2, line 7: expected a Kubernetes object"),
        (f"{HEAD}---\n\nkind: Secret\n", "Document 2, line 6: the object has no apiVersion"),
        (HEAD.replace("name: a", "name: 12"), "Document 1, line 1: metadata.name must be text"),
        (HEAD.replace("name: a", ""), "Document 1, line 1: the object has no metadata.name"),
        (f"{HEAD}a: {{{{ hunter2 }}}}", "Document 1, line 4: .* template left unrendered"),
        (f"{HEAD}a: é\nb: \x01", "Document 1, line 5: a control character"),
        ('{"kind": "A",\n "data": "hunter2" "b"}', "Document 1, line 2: invalid JSON"),
        (json.dumps(BODIES[0]) + "\n{hunter2", "line 2: invalid JSON"),
        (f"{HEAD}---\n{HEAD}a: é".encode("cp1252"), "Document 2, line 8: this is not UTF-8"),
        (b"\x89PNG\r\nhunter2", "Document 1, line 1: this is not UTF-8"),
        (f"{HEAD}data:\n\ta: b", "line 5: .*indent with spaces"),
        (f"```yaml\n{HEAD}```", "line 1: .*remove the Markdown fence"),
        (HEAD.replace("kind: ", "kind:\xa0"), "line 2: .*no-break space"),
        (b"", "holds no resource"),
        (CHATTER + "---\n", "holds no resource"),
    ],
)
def test_anything_else_is_refused_by_document_and_line_without_quoting_it(data, message):
    with pytest.raises(ManifestError, match=message) as refusal:
        read_upload(data if isinstance(data, bytes) else data.encode())
    assert "hunter2" not in str(refusal.value)


def laughs():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    return HEAD + "a0: &a0 []\n" + "".join(levels)


def stacked_aliases():
    return HEAD + "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


OVERSIZED = {
    "larger than 16 MiB": lambda: "#" * (MAX_UPLOAD_BYTES + 1),
    "line 4: it is nested": lambda: HEAD + "a: " + "[" * 2_000_000,
    "line 5: it is nested": lambda: HEAD + "a:\n" + "- " * 2_000_000,
    "line 1: it is nested": lambda: '{"a":' * 200_000,
    "nested more than 100": stacked_aliases,
    "aliases expand": laughs,
    "or 16 MiB": lambda: HEAD + f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]",
    "5,000 resources": lambda: f"{HEAD}---\n" * (MAX_RESOURCES + 1),
    "20,000 documents": lambda: "---\n" * 1_000_000,
    "1,000,000 values": lambda: "[" + "[]," * 2_000_000 + "1]",
}


@pytest.mark.parametrize("message", OVERSIZED)
def test_past_a_limit_an_upload_is_refused_in_bounded_memory(message):
    data = OVERSIZED[message]().encode()
    tracemalloc.start()
    try:
        with pytest.raises(ManifestTooLarge, match=message):
            read_upload(data)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_several_megabytes_of_manifest_are_within_the_limits():
    schema = "".join(f"  f{n}: {{type: string, description: {'word ' * 40}}}\n" for n in range(500))
    assert len(read_upload(f"---\n{HEAD}spec:\n{schema}".encode() * 50)) == 50


def test_a_mangled_upload_is_read_or_refused_and_what_is_read_can_be_stored():
    read = 0
    for seed in range(3000):
        chance = random.Random(seed)
        text = chance.choice([CLEAN, json.dumps(BODIES, indent=1)])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randrange(3) :]
        try:
            documents = read_upload(text.encode())
        except ManifestError:
            continue
        read += 1
        again = parse_manifest(render_manifest(documents))
        assert [each.body for each in again] == [each.body for each in documents], seed
    assert read > 300


def parsed_or_refused(text, **options):
    try:
        return parse_manifest(text, **options)
    except ManifestError as error:
        return type(error), str(error)


def test_sharing_documents_changes_no_result_and_no_message():
    for seed in range(500):
        chance = random.Random(seed)
        text = chance.choice([CLEAN, json.dumps(BODIES, indent=1)])
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(PIECES) + text[at:]
        assert parsed_or_refused(text, shared=True) == parsed_or_refused(text), seed
    first, again = (parse_manifest(it, shared=True) for it in (CLEAN, f"{HEAD}{CLEAN}"))
    assert first[-1].body is again[-1].body


def test_a_shared_document_counts_against_the_limits_each_time():
    document = f"---\n{HEAD}a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]\n"
    assert len(parse_manifest(document, shared=True)) == 1
    refusal = parsed_or_refused(document * 2, shared=True)
    assert refusal == parsed_or_refused(document * 2)
    assert refusal[0] is ManifestTooLarge


def test_kinds_install_in_helms_order_and_unknown_ones_last():
    kinds = ["Namespace", "Secret", "CustomResourceDefinition", "Service", "Deployment", "Widget"]
    assert sorted(kinds[3:] + kinds[:3], key=install_rank) == kinds
