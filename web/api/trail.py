"""The audit trail."""

from typing import Any

from django.http import StreamingHttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from access.trail import MEDIA_TYPES, export_trail, filter_entries, visible_entries
from audit.models import Entry
from web.api.endpoint import Endpoint, operation
from web.api.paging import Paged, newest_first, page_of
from web.api.shapes import Choice, Input, Output
from web.audit_entries import masked_again


class EntryFilter(Input):
    release = serializers.CharField(
        required=False,
        max_length=800,
        help_text="An id, or a part of one such as NAME or CLUSTER/NAMESPACE.",
    )
    plan = serializers.IntegerField(required=False, min_value=0)
    actor = serializers.CharField(required=False, max_length=200, help_text="A person or a bot.")
    action = serializers.CharField(
        required=False, max_length=200, help_text="Such as plan.approved, or any part of it."
    )
    since = serializers.DateField(required=False, help_text="A day in UTC, included.")
    until = serializers.DateField(required=False, help_text="A day in UTC, included.")

    def validate_plan(self, number: int) -> str:
        return str(number)


class EntryQuery(EntryFilter, Paged):
    pass


class ExportQuery(EntryFilter):
    format = Choice(MEDIA_TYPES, default="jsonl")


class AuditEntry(Output):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    actor = serializers.CharField()
    via = serializers.CharField(help_text="The bot that carried the action.")
    address = serializers.CharField()
    action = serializers.CharField()
    release = serializers.CharField()
    plan = serializers.SerializerMethodField()
    detail = serializers.DictField()

    def to_representation(self, entry: Entry) -> Any:
        return super().to_representation(masked_again(entry))

    def get_plan(self, entry: Entry) -> int | None:
        return int(entry.plan) if entry.plan.isdecimal() else None


class TrailEndpoint(Endpoint):
    def filters(self) -> dict[str, Any]:
        return {name: value for name, value in self.query.items() if name in EntryFilter().fields}


class Entries(TrailEndpoint):
    @operation(
        "list_audit", "The audit trail, newest first", query=EntryQuery, answer=page_of(AuditEntry)
    )
    def get(self, request: Request) -> Response:
        entries = filter_entries(visible_entries(self.caller), **self.filters())
        return self.page(AuditEntry, entries, newest_first)


class Export(TrailEndpoint):
    @operation(
        "export_audit",
        "Export the audit trail, oldest first (audited)",
        query=ExportQuery,
        download=MEDIA_TYPES.values(),
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        return export_trail(
            caller=self.caller, format=self.query["format"], mask=masked_again, **self.filters()
        )
