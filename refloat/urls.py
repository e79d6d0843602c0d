from django.urls import include, path

urlpatterns = [
    path("", include("refloat.probes")),
    path("", include("refloat.signin_urls")),
    path("", include("access.urls")),
    path("api/v1/", include("recovery.api.urls")),
    path("chat/", include("recovery.chat.urls")),
    path("", include("recovery.pages.urls")),
]
