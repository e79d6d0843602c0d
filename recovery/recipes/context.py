"""The questions that planning asks of the cluster besides the comparison. None of them writes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from releases.compare.result import Comparison, Resource
from releases.compare.supplied import secrets_for_messages
from releases.kube.client import KubeClient, KubeError, Reply, Write
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json
from releases.kube.permissions import chart_hint, client_may, who_am_i
from releases.masking.hiding import redact_with
from releases.masking.secrets import Secrets
from releases.workloads.kinds import SERVICE, kind_of


@dataclass(frozen=True)
class RecipeContext:
    client: KubeClient
    comparison: Comparison
    # Whether the person who asks has a grant for a resource's namespace.
    may_see: Callable[[Identity], bool]
    # By namespace, the UIDs of what owns a claim, once they have been read.
    claim_owners: dict[str, set[str] | None] = field(default_factory=dict)
    _allowed: dict[tuple[str, ApiResource, str], bool] = field(default_factory=dict)

    def rehearse(self, write: Write) -> Reply:
        reply = self.client.rehearse(write)
        if reply.status == 429 or reply.status > 500:
            raise KubeError(self.masked(reply.message), reply.status)
        return reply

    def masked(self, text: str) -> str:
        return redact_with(text, self._secrets)

    @cached_property
    def _secrets(self) -> Secrets:
        objects = [each.live for each in self.comparison.resources if each.live]
        return secrets_for_messages(self.comparison.subject, objects)

    def lacks(self, namespace: str, needs: dict[ApiResource, tuple[str, ...]]) -> str:
        """Which of these verbs the plan may not use, in words; empty if it may."""
        missing = [
            (verb, api)
            for api, verbs in needs.items()
            for verb in verbs
            if not self._may(verb, api, namespace)
        ]
        if not missing:
            return ""
        what = ", ".join(f"{verb} {api.plural}" for verb, api in missing)
        where = f"in namespace {namespace}" if namespace else "cluster-wide"
        hint = chart_hint(self.client, missing, namespace)
        return f"{self.client.writer_name} may not {what} {where}{hint}."

    @cached_property
    def own_accounts(self) -> list[Json] | None:
        """The names and groups of Refloat, and of whoever it impersonates. None on clusters too
        old to say."""
        found = [who_am_i(each) for each in (self.client, self.client.as_user(None))]
        return None if None in found else list(filter(None, found))

    def services_beside(self, workload: Resource) -> list[Resource]:
        return [
            each
            for each in self.comparison.resources
            if kind_of(each.identity) == SERVICE
            and each.identity.namespace == workload.identity.namespace
        ]

    def _may(self, verb: str, api: ApiResource, namespace: str) -> bool:
        if (verb, api, namespace) not in self._allowed:
            self._allowed[verb, api, namespace] = client_may(self.client, verb, api, namespace)
        return self._allowed[verb, api, namespace]
