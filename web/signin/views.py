"""Signing in and out with a local account, and choosing its password."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import (
    AuthenticationForm,
    PasswordChangeForm,
    SetPasswordForm,
    UsernameField,
)
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from access.accounts import set_password, set_password_by_link, user_of_password_code
from access.addresses import client_address
from access.caller import caller_of
from access.refusals import BadInput
from audit.trail import Actor, record
from web.signin.rates import limit_attempts
from web.signin.sessions import start_session

form_methods = require_http_methods(["GET", "HEAD", "POST"])
_UNSENT = "You were signed out, so your last action was not done. Sign in, then do it again."


class SignInForm(AuthenticationForm):
    username = UsernameField(max_length=150)
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That name and password do not match an active account.",
    }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, label_suffix="", **options)
        self.fields["username"].widget.attrs["autofocus"] = True

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()


def signin_page(
    request: HttpRequest, *, form: SignInForm | None = None, problem: str = "", status: int = 200
) -> HttpResponse:
    context = {
        "form": form or SignInForm(request),
        "problem": problem,
        "next": request.POST.get("next") or request.GET.get("next", ""),
        "provider": settings.REFLOAT_OIDC_ISSUER and settings.REFLOAT_OIDC_NAME,
    }
    return render(request, "account/signin.html", context, status=status)


@login_not_required
@form_methods
@limit_attempts("POST")
def signin(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return signin_page(request, problem=_UNSENT if "unsent" in request.GET else "")
    form = SignInForm(request, request.POST)
    if form.is_valid():
        then = request.POST.get("next") or request.GET.get("next", "")
        return start_session(request, form.get_user(), method="password", then=then)
    _record_failure(request, form.cleaned_data.get("username", ""))
    return signin_page(request, form=form)


def _record_failure(request: HttpRequest, name: str) -> None:
    """Only counted guesses at real accounts, so that a stranger cannot fill the trail."""
    failures = getattr(request, "axes_failures_since_start", None)
    if failures and User.objects.filter(username=name).exists():
        locked = failures >= settings.AXES_FAILURE_LIMIT
        record(
            actor=Actor("(anonymous)", address=client_address(request)),
            action="user.locked_out" if locked else "user.signin_failed",
            detail={"user": name},
        )


def attempted_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """The name as it was looked up, so that respelling it gains no further guesses."""
    return (credentials or {}).get("username", "")


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    problem = (
        f"Too many wrong passwords: this account is locked for {minutes} minutes. "
        "An admin can give you a link to choose a new one now."
    )
    return signin_page(request, problem=problem, status=429)


@login_not_required
@require_POST
def signout(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        record(actor=caller_of(request).actor, action="user.signed_out")
    logout(request)
    return redirect("signin")


@login_not_required
@form_methods
@limit_attempts("POST")
def choose_password(request: HttpRequest) -> HttpResponse:
    user = user_of_password_code(request.GET.get("code", ""))
    if user is None:
        return render(request, "account/link_expired.html", status=400)
    form = SetPasswordForm(
        user, request.POST if request.method == "POST" else None, label_suffix=""
    )
    if form.is_valid():
        actor = Actor(user.get_username(), address=client_address(request))
        set_password_by_link(actor=actor, user=user, password=form.cleaned_data["new_password1"])
        return start_session(request, user, method="link")
    return render(request, "account/choose_password.html", {"form": form, "account": user})


@form_methods
@limit_attempts("POST")
def change_password(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    if not caller.user.has_usable_password():
        raise BadInput("This account has no password here: change it at your sign-in provider.")
    data = request.POST if request.method == "POST" else None
    form = PasswordChangeForm(caller.user, data, label_suffix="")
    if form.is_valid():
        set_password(
            actor=caller.actor, user=caller.user, password=form.cleaned_data["new_password1"]
        )
        update_session_auth_hash(request, caller.user)
        messages.success(request, "Your password is changed, and other browsers are signed out.")
        return redirect(settings.LOGIN_REDIRECT_URL)
    return render(request, "account/change_password.html", {"form": form})
