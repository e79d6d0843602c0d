import ast
import re
from itertools import pairwise
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from refloat import cli
from refloat.metrics import render_metrics
from tests.support.stack import ROOT

SETTING = re.compile(r"REFLOAT_[A-Z_]*[A-Z]")


def documented():
    """Each setting's default, as the manual gives it."""
    page = (ROOT / "docs/configuration.md").read_text()
    return dict(re.findall(r"^\| `(REFLOAT_\w+)` \| (.+?) \|", page, re.MULTILINE))


def read_by_the_code():
    """Each setting's default, where the code has a plain one."""
    found = {}
    for path in (path for package in cli.PACKAGES for path in (ROOT / package).rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            name = isinstance(call, ast.Call) and call.args and getattr(call.args[0], "value", "")
            if isinstance(name, str) and SETTING.fullmatch(name):
                found[name] = found.get(name) or plain_default(call)
    return found


def plain_default(call):
    given = [each.value for each in call.keywords if each.arg == "default"]
    if getattr(call.func, "attr", "") == "choice":
        given = call.args[1:]
    if given and all(
        isinstance(n, ast.Constant | ast.BinOp | ast.operator) for n in ast.walk(given[0])
    ):
        return str(eval(ast.unparse(given[0])))
    return ""


def test_the_manual_lists_every_setting_with_its_default():
    manual, code = documented(), read_by_the_code()
    assert set(manual) == set(code)
    defaults = {name: f"`{default}`" for name, default in code.items() if default}
    assert defaults == {name: manual[name] for name in defaults}


def test_no_page_or_template_names_a_setting_that_does_not_exist():
    known = {*documented(), *(f"{name}_FILE" for name in documented())}
    known |= {
        "REFLOAT_TEST_DATABASE_URL",
        "REFLOAT_TEST_INTERFERENCE",
        "REFLOAT_TEST_REQUIRE_REAL_NODE",
    }
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("templates/**/*.html")]
    for page in [*pages, *ROOT.glob("deploy/**/*.yaml"), ROOT / "deploy/Dockerfile"]:
        assert set(SETTING.findall(page.read_text())) <= known, page


def test_the_manual_lists_every_metric(db):
    served = re.findall(r"^# TYPE (\w+)", render_metrics().decode(), re.MULTILINE)
    page = (ROOT / "docs/production.md").read_text()
    assert re.findall(r"^\| `(refloat_\w+)`", page, re.MULTILINE) == served


def inline_parts(page):
    """Each run of text in the page, after the token that opens it. Code blocks have none."""
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    return [(before, it) for before, it in pairwise(tokens) if it.type == "inline"]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [it.content for before, it in inline_parts(page) if before.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, urlsplit(address))
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
        for _, text in inline_parts(page)
        for part in text.children
        if (address := part.attrGet("href") or part.attrGet("src"))
    ]
    assert links
    broken = []
    for page, link in links:
        if link.scheme:
            continue
        target = page.parent / link.path if link.path else page
        if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            broken.append(f"{page.name}: {link.geturl()}")
    assert broken == []
