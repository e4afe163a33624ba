from django.contrib import admin
from django.urls import include, path

from lookalike import monitoring

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Lookalike records"

handler500 = "lookalike.troubles.server_error"
urlpatterns = [
    path("health", monitoring.health, name="health"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("", include("audiences.expansions.urls")),
    path("", include("audiences.exports.urls")),
    path("", include("audiences.accounts.urls")),
    path("", include("audiences.backtests.urls")),
    path("", include("audiences.proof.urls")),
    path("", include("audiences.privacy.urls")),
    path("", include("audiences.ranking.urls")),
    path("", include("audiences.api.urls")),
    path("seeds/", include("audiences.seeds.urls")),
    path("universes/", include("audiences.universes.urls")),
    path("jobs/", include("audiences.jobs.urls")),
    path("admin/", admin.site.urls),
]
