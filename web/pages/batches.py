"""A batch with its decisions and progress."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from access.caller import Caller, caller_of
from access.refusals import BadInput, Conflict, Refusal
from access.roles import Role
from recovery import deciding_batches
from recovery.batches.models import APPROVED, Batch
from recovery.batches.overview import overview_of, shapes_of
from recovery.batches.queries import find_batch
from recovery.git.pull_requests import fixes_in, open_pull_requests, pull_requests_of
from recovery.models import OPEN
from recovery.policy import current_freeze
from releases.models import TO_DO
from web.pages.plans import impacts_of, plan_contents
from web.pages.responses import fragment_of, respond, word_in


@require_http_methods(["GET", "HEAD", "POST"])
def batch(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    batch, refusal = find_batch(caller, pk), None
    if request.method == "POST":
        try:
            _act(request, caller, batch)
            return redirect(batch)
        except Refusal as error:
            batch, refusal = find_batch(caller, pk), error
    overview = overview_of(caller, batch)
    context = {
        "batch": batch,
        "overview": overview,
        "counts": Counter(plan.state for plan in overview.plans).items(),
        "done": sum(plan.state not in OPEN for plan in overview.plans),
        "skipped": sum(plan.is_skipped for plan in overview.plans),
        "planned": overview.requested - overview.unplanned,
        "powers": deciding_batches.decisions_on(caller, batch),
        "frozen": batch.state in APPROVED and current_freeze() is not None,
        "pull_requests": pull_requests_of(caller, batch),
        "has_fixes": not batch.is_open
        and caller.may_anywhere(Role.OPERATOR)
        and fixes_in(caller, batch).filter(state__in=TO_DO, pull_url="").exists(),
        "every": 2 if batch.is_open else 0,
        "posted": request.POST,
        "did": request.POST.get("do"),
    }
    # What was proposed never changes, so a page that has it does not poll for it.
    if not fragment_of(request) or word_in(request, "planning"):
        context["shapes"] = [
            {"shape": it, "impacts": impacts_of(it.example), **plan_contents(it.example)}
            for it in shapes_of(batch)
        ]
    return respond(request, "batch", context, fragments=("batch",), refusal=refusal)


def _act(request: HttpRequest, caller: Caller, batch: Batch) -> None:
    do, text = request.POST.get("do"), request.POST.get("text", "")
    match do:
        case "approve" | "break_glass":
            digest, alone = request.POST.get("digest", ""), do == "break_glass"
            deciding_batches.approve_batch(
                caller=caller, batch=batch, digest=digest, reason=text, break_glass=alone
            )
        case "reject":
            deciding_batches.reject_batch(caller=caller, batch=batch, reason=text)
        case "pull_requests":
            if problems := open_pull_requests(caller=caller, batch=batch):
                raise Conflict(" ".join(problems))
        case "cancel":
            deciding_batches.cancel_batch(caller=caller, batch=batch, reason=text)
        case _:
            raise BadInput("The form did not say what to do. Reload the page and try again.")
