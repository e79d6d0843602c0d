"""The versions of a release's chart, and uploading a packaged one."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from releases.charts.packages import TOO_LARGE, chart_versions, upload_chart
from releases.mirror.queries import find_release
from releases.rendering.package import MAX_PACKAGE_BYTES
from web.api.endpoint import Endpoint, Upload, operation
from web.api.releases import ref_of
from web.api.shapes import Output, strings

PACKAGE = Upload("application/gzip", MAX_PACKAGE_BYTES, TOO_LARGE)


class ChartVersion(Output):
    version = serializers.CharField()
    app_version = serializers.CharField(help_text="Empty for a chart in an OCI registry.")


class ChartVersionList(Output):
    results = ChartVersion(many=True, help_text="Newest first.")
    problems = strings(help_text="The repositories that could not be read, each with why.")


class Chart(ChartVersion):
    name = serializers.CharField()
    digest = serializers.CharField()


class ChartVersions(Endpoint):
    @operation("list_chart_versions", "The chart's versions", answer=ChartVersionList)
    def get(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        return self.answer(ChartVersionList, chart_versions(caller=self.caller, release=release))


class Charts(Endpoint):
    @operation("upload_chart", "Store a packaged chart", upload=PACKAGE, answer=Chart, status=201)
    def post(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        stored = upload_chart(caller=self.caller, release=release, package=self.upload)
        return self.answer(Chart, stored, 201)
