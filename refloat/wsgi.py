import os
from typing import cast

import django
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpRequest, HttpResponseBase


class Application(WSGIHandler):
    """Answers probes ahead of the middleware.

    A kubelet or Prometheus calls a pod's own address over plain HTTP, which the host check and
    the redirect to HTTPS would turn away.
    """

    def __init__(self) -> None:
        super().__init__()
        from refloat.probes import urlpatterns

        self.probes = {f"/{route.pattern}": route.callback for route in urlpatterns}

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        if probe := self.probes.get(request.path_info):
            return cast(HttpResponseBase, convert_exception_to_response(probe)(request))
        return super().get_response(request)


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "refloat.settings")
django.setup(set_prefix=False)
application = Application()
