"""What the views share: one template for a page and its fragments, paging, and numbers in URLs."""

from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.middleware import HtmxDetails

from access.refusals import BadInput, Refusal

PAGE_SIZE = 50

Context = dict[str, Any]
Row = TypeVar("Row")


def fragment_of(request: HttpRequest) -> str:
    """The id of the element that htmx is asking for; empty for a whole page."""
    htmx = HtmxDetails(request)
    return (htmx.target or "") if htmx and not htmx.history_restore_request else ""


def respond(
    request: HttpRequest,
    template: str,
    context: Context,
    *,
    fragments: tuple[str, ...] = (),
    refusal: Refusal | None = None,
) -> HttpResponse:
    """The page, or the one of its `fragments` that was asked for."""
    fragment = fragment_of(request) if fragment_of(request) in fragments else ""
    name = f"pages/{template}.html" + (f"#{fragment}" if fragment else "")
    context = {**context, "fragment": fragment, "refusal": refusal}
    return render(request, name, context, status=refusal.status if refusal else 200)


def page_of(
    request: HttpRequest, rows: QuerySet[Any, Row], *, count: int | None = None
) -> Page[Row]:
    """`count` spares a query, if it is known."""
    paginator = Paginator(rows, PAGE_SIZE)
    if count is not None:
        paginator.count = count
    return paginator.get_page(request.GET.get("page"))


def word_in(request: HttpRequest, name: str, *, longest: int = 300) -> str:
    return request.GET.get(name, "").strip()[:longest]


def revision_in(request: HttpRequest, name: str) -> int | None:
    text = request.POST.get(name) or request.GET.get(name)
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise BadInput("A revision is a whole number. Choose one from the release's timeline.")
    return int(text)
