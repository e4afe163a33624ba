from django.contrib import admin
from django.urls import include, path

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Lookalike records"

urlpatterns = [
    path("", include("audiences.expansions.urls")),
    path("", include("audiences.exports.urls")),
    path("", include("audiences.accounts.urls")),
    path("", include("audiences.backtests.urls")),
    path("", include("audiences.proof.urls")),
    path("", include("audiences.privacy.urls")),
    path("", include("audiences.api.urls")),
    path("seeds/", include("audiences.seeds.urls")),
    path("universes/", include("audiences.universes.urls")),
    path("jobs/", include("audiences.jobs.urls")),
    path("admin/", admin.site.urls),
]
