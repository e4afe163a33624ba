from django.contrib import admin
from django.urls import include, path

from lookalike import monitoring

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Lookalike records"

handler500 = "lookalike.troubles.server_error"
urlpatterns = [
    path("health", monitoring.health, name="health"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("", include("audiences.pages.urls")),
    path("api/", include("audiences.api.urls")),
    path("admin/", admin.site.urls),
]
