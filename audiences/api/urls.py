from django.contrib.auth.decorators import login_not_required
from django.urls import path

from audiences.api import marketing, operations, ranking, sensitive, serving, universes, views
from audiences.api.core import api

api.add_router("/universes", universes.router)
api.add_router("/universes", sensitive.router)
api.add_router("", marketing.seeds)
api.add_router("/audiences", marketing.audiences)
api.add_router("", marketing.exports)
api.add_router("", ranking.router)
api.add_router("", serving.router)
api.add_router("/jobs", operations.jobs)
api.add_router("", operations.admin)

routes = api.urls
# A token stands in for signing in.
for route in routes[0]:
    login_not_required(route.callback)  # type: ignore[type-var]

urlpatterns = [
    path("tokens/", views.list_tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", views.revoke_token, name="revoke-token"),
    path("api/docs/", views.api_docs, name="api-docs"),
    path("api/", routes),
]
