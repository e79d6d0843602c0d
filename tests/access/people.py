from django.contrib.auth.models import User

from access.accounts import create_user
from access.caller import Caller
from access.grants import give_grant
from access.tokens import issue_token
from audit.models import Entry
from audit.trail import SYSTEM

PASSWORD = "a long enough phrase"


def person(name, *grants, bot=False):
    """Each grant reads "ROLE CLUSTER/NAMESPACE"."""
    if bot:
        user = create_user(actor=SYSTEM, name=name, bot=True)
    else:
        user = User.objects.create_user(name, password=PASSWORD)
    for grant in grants:
        role, cluster, namespace = grant.replace("/", " ").split()
        give_grant(actor=SYSTEM, user=user, role=role, cluster=cluster, namespace=namespace)
    return Caller.of(user)


def bearer(caller, **options):
    _, plain = issue_token(actor=SYSTEM, user=caller.user, name="test", **options)
    return {"Authorization": f"Bearer {plain}"}


def afresh(caller):
    return Caller.of(User.objects.get(pk=caller.user.pk))


def actions(prefix=""):
    entries = Entry.objects.filter(action__startswith=prefix).order_by("pk")
    return list(entries.values_list("action", flat=True))
