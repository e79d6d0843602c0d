"""Who is asking, and what their grants allow."""

from dataclasses import dataclass
from functools import cached_property

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from access.addresses import client_address
from access.models import Bot, Grant, Membership, Token
from access.patterns import EVERYTHING, as_regex, matches
from access.refusals import Forbidden
from access.roles import Role, includes
from audit.trail import Actor


@dataclass(frozen=True)
class Caller:
    user: User
    actor: Actor
    # The API token that the request came with; under delegation, the bot's.
    token: Token | None = None
    # A model's client acts for the user, and is at most an operator.
    is_agent: bool = False

    @classmethod
    def of(
        cls, user: User, *, via: str = "", address: str = "", token: Token | None = None
    ) -> "Caller":
        return cls(user, Actor(user.get_username(), via, address), token)

    @cached_property
    def grants(self) -> tuple[Grant, ...]:
        grants = self.given_grants() if self.user.is_active else ()
        for grant in grants if self.is_agent else ():
            grant.role = Role.OPERATOR if includes(grant.role, Role.OPERATOR) else grant.role
        return grants

    def given_grants(self) -> tuple[Grant, ...]:
        """Also for a disabled account, which has them again once it is enabled."""
        return tuple(Grant.objects.filter(Q(user=self.user) | Q(group__in=self.groups)))

    @property
    def groups(self) -> QuerySet[Membership, str]:
        current = Membership.objects.filter(user=self.user).exclude(expires_at__lte=timezone.now())
        return current.values_list("group", flat=True)

    @cached_property
    def is_person(self) -> bool:
        return not Bot.objects.filter(user=self.user).exists()

    @property
    def token_maker_id(self) -> int | None:
        """For a bot that acts by itself: who made its token, and so may be the one who holds it."""
        return self.token.maker_id if self.token and not self.is_person else None

    @property
    def is_admin(self) -> bool:
        """An admin of every namespace of every cluster."""
        return self.may(Role.ADMIN, EVERYTHING, None)

    def may(self, role: str, cluster: str, namespace: str | None) -> bool:
        """No namespace (None or "") stands for cluster-scoped, and needs a cluster-wide grant."""
        return any(
            matches(grant.cluster, cluster) and matches(grant.namespace, namespace or "")
            for grant in self._holding(role)
        )

    def may_anywhere(self, role: str) -> bool:
        return bool(self._holding(role))

    def may_somewhere_in(self, role: str, cluster: str) -> bool:
        return any(matches(grant.cluster, cluster) for grant in self._holding(role))

    def require(self, role: str, cluster: str, namespace: str | None) -> None:
        if not self.may(role, cluster, namespace):
            namespaces = f"namespace {namespace}" if namespace else "all namespaces"
            clusters = "every cluster" if cluster == EVERYTHING else f"cluster {cluster}"
            raise Forbidden(
                f"This needs the {role} role in {namespaces} of {clusters}. "
                "Ask an admin for a grant."
            )

    def scope(self, role: str, *, cluster_field: str, namespace_field: str) -> Q:
        """The rows that `may` allows. Never an empty Q, so it can be negated and combined."""
        allowed = Q(pk__in=[])
        for grant in self._holding(role):
            here = _like(cluster_field, grant.cluster) & _like(namespace_field, grant.namespace)
            if not here:
                return Q(pk__isnull=False)
            allowed |= here
        return allowed

    def _holding(self, role: str) -> list[Grant]:
        return [grant for grant in self.grants if includes(grant.role, role)]


def _like(field: str, pattern: str) -> Q:
    if pattern == EVERYTHING:
        return Q()
    return Q(**{f"{field}__regex": as_regex(pattern)} if "*" in pattern else {field: pattern})


def caller_of(request: HttpRequest) -> Caller:
    """For Django's and REST framework's requests alike."""
    if isinstance(authenticated := getattr(request, "auth", None), Caller):
        return authenticated
    user = request.user
    if not isinstance(user, User):
        raise Forbidden("Sign in first.")
    known: Caller | None = vars(request).get("_caller")
    if known is None or known.user.pk != user.pk:
        known = vars(request)["_caller"] = Caller.of(user, address=client_address(request))
    return known
