"""Rankers in Django admin, under the same rules as on their page."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from audiences.models import Ranker
from audiences.pages import Request
from audiences.ranking import lifecycle


@admin.register(Ranker)
class RankerAdmin(admin.ModelAdmin):
    list_display = ("__str__", "universe", "created_at")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Ranker | None = None) -> bool:
        return False

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """The confirmation lists what depends on each, and refuses those that serve."""
        listed = [line for ranker in objs for line in (str(ranker), lifecycle.dependents(ranker)) if line]
        serving = [f"{ranker} is serving." for ranker in objs if lifecycle.is_serving(ranker)]
        return listed, {"rankers": len(objs)}, set(), serving

    def delete_model(self, request: Request, obj: Ranker) -> None:  # type: ignore[override]
        lifecycle.delete(obj, request.user)

    def delete_queryset(self, request: Request, queryset: Any) -> None:  # type: ignore[override]
        for ranker in queryset:
            lifecycle.delete(ranker, request.user)
