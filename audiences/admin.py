"""Django admin: every record can be read, and what people made can be renamed, handed over or deleted."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import Model
from django.http import HttpRequest

from audiences.models import (
    Audience,
    Backtest,
    Backup,
    Build,
    Experiment,
    Export,
    Grant,
    Job,
    Seed,
    Team,
    Universe,
    Version,
    Worker,
)
from audiences.privacy.models import audit

EDITABLE: dict[type[Model], tuple[str, ...]] = {
    Audience: ("name", "team"),
    Backtest: ("name", "team"),
    Experiment: ("name", "team"),
    Export: ("name", "team"),
    Seed: ("name", "team"),
    Universe: ("name",),
    **dict.fromkeys((Backup, Build, Job, Version, Worker), ()),
}


class RecordAdmin(admin.ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Versions and builds go only with their universe, which cannot do without its latest."""
        own_page = f"/{self.opts.model_name}/" in request.path
        return not (self.model in (Version, Build) and own_page)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for record in queryset:
            audit(request.user, "deleted", f"the {self.opts.verbose_name} {record}", getattr(record, "universe", None))
        return super().log_deletions(request, queryset)

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        fields = [*self.opts.fields, *self.opts.many_to_many]
        return [field.name for field in fields if field.name not in EDITABLE[self.model]]


admin.site.unregister(Group)
admin.site.register([Team, Grant])
admin.site.register(list(EDITABLE), RecordAdmin)
