from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from access import administration
from access.accounts import kind_of
from access.caller import Caller, caller_of
from access.refusals import NotFound
from web.pages.access.forms import AccountForm, Form, UserForm
from web.pages.access.repeats import once_per_form


@require_http_methods(["GET", "HEAD", "POST"])
@once_per_form
def users(request: HttpRequest) -> HttpResponse:
    caller, form = caller_of(request), UserForm.posted(request)
    shown = administration.visible_users(caller)
    if form.is_valid():
        with form.showing_refusals():
            user = administration.add_user(caller=caller, **form.cleaned_data)
            link = "" if form.cleaned_data["bot"] else _password_link(request, user.username)
            return _account_page(request, user.username, AccountForm(), link)
    context = {"caller": caller, "form": form, "users": [(u, kind_of(u)) for u in shown]}
    return render(request, "access/users.html", context, status=form.status)


@require_http_methods(["GET", "HEAD", "POST"])
@once_per_form
def account(request: HttpRequest, name: str) -> HttpResponse:
    form, link = AccountForm.posted(request), ""
    if form.is_valid():
        with form.showing_refusals():
            if form.cleaned_data["do"] == "password":
                link = _password_link(request, name)
            else:
                messages.success(request, _change(caller_of(request), name, form.cleaned_data))
                return redirect("account", name=name)
    return _account_page(request, name, form, link)


@require_POST
def unlink(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    administration.remove_identity(caller=caller, identity_id=pk)
    messages.success(request, "The chat identity is unlinked.")
    return redirect("users" if caller.is_admin else "grants")


def _change(caller: Caller, name: str, asked: dict[str, Any]) -> str:
    do = asked["do"]
    if do in ("enable", "disable"):
        administration.set_user_enabled(caller=caller, user=name, enabled=do == "enable")
        return f"The account is {do}d."
    if do in ("join", "leave"):
        administration.set_group_member(
            caller=caller, user=name, group=asked["group"], member=do == "join"
        )
        return f"{'Added to' if do == 'join' else 'Removed from'} the group {asked['group']}."
    identity = administration.add_identity(
        caller=caller, user=name, provider=asked["provider"], external_id=asked["external_id"]
    )
    return f"Linked {identity}."


def _password_link(request: HttpRequest, name: str) -> str:
    return administration.make_password_link(
        caller=caller_of(request), user=name, base_url=request.build_absolute_uri("/")
    )


def _account_page(request: HttpRequest, name: str, form: Form, link: str) -> HttpResponse:
    caller = caller_of(request)
    user = administration.visible_users(caller).filter(username=name).first()
    if user is None:
        raise NotFound("There is no such user.")
    context = {
        "caller": caller,
        "form": form,
        "account": user,
        "kind": kind_of(user),
        "link": link,
        "grants": [(grant, False) for grant in Caller.of(user).given_grants()],
        "identities": user.chat_identities.all(),
    }
    return render(request, "access/account.html", context, status=form.status)
