"""Django admin: every record can be read, and what people made can be renamed, handed over or deleted."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import Model
from django.forms import ModelForm
from django.http import HttpRequest

from audiences.backtests.models import Backtest
from audiences.clicks.models import Ranker
from audiences.core.accounts.models import Grant, Team
from audiences.core.audit import AuditEntry, audit
from audiences.core.jobs.models import Job, Worker
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from audiences.universes.models import Build, Universe, Version
from audiences.upkeep.backups.models import Backup
from audiences.upkeep.deleting.dependents import reason_to_keep

EDITABLE: dict[type[Model], tuple[str, ...]] = {
    Audience: ("name", "team"),
    Backtest: ("name", "team"),
    LiftTest: ("name", "team"),
    Export: ("name", "team"),
    Seed: ("name", "team"),
    Universe: ("name",),
    **dict.fromkeys((Backup, Build, Job, Ranker, Version, Worker), ()),
}


class DependentsAdmin(admin.ModelAdmin):
    """Says what depends on a record before it is changed or deleted."""

    change_form_template = "deleting/admin_change.html"
    delete_confirmation_template = "deleting/admin_delete.html"
    delete_selected_confirmation_template = "deleting/admin_delete_selected.html"

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Add our reasons to keep a record to Django's `protected` list, which blocks the delete."""
        deleted, counts, rights_lacking, protected = super().get_deleted_objects(objs, request)
        reasons = [reason for record in objs if (reason := reason_to_keep(record))]
        return deleted, counts, rights_lacking, [*reasons, *protected]


class RecordAdmin(DependentsAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Versions and builds go only with their universe, which cannot do without its latest."""
        own_page = f"/{self.opts.model_name}/" in request.path
        return not (self.model in (Version, Build) and own_page)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for record in queryset:
            audit(request.user, "deleted", f"the {self.opts.verbose_name} {record}", _universe_of(record))
        return super().log_deletions(request, queryset)

    def save_model(self, request: HttpRequest, obj: Any, form: ModelForm, change: bool) -> None:
        before = self.model._default_manager.get(pk=obj.pk)
        super().save_model(request, obj, form, change)
        kind = self.opts.verbose_name
        if "name" in form.changed_data:
            if isinstance(obj, Universe):  # Forgetting and restoring find a universe's entries by its name.
                AuditEntry.objects.filter(universe=before.name).update(universe=obj.name)
            audit(request.user, "renamed", f"the {kind} {before} to {obj}", _universe_of(obj))
        if "team" in form.changed_data:
            teams = f"from {before.team or 'the admins'} to {obj.team or 'the admins'}"
            audit(request.user, "handed over", f"the {kind} {obj} {teams}", _universe_of(obj))

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        fields = [*self.opts.fields, *self.opts.many_to_many]
        return [field.name for field in fields if field.name not in EDITABLE[self.model]]


class GrantAdmin(DependentsAdmin):
    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        """Moving a grant would revoke one team's rights under the name of a change to another's."""
        return ["team", "universe"] if obj else []


def _universe_of(record: Model) -> Universe | None:
    if isinstance(record, Universe):
        return record
    if isinstance(record, Build):
        return record.version.universe
    return getattr(record, "universe", None)


admin.site.unregister(Group)
admin.site.register(Team, DependentsAdmin)
admin.site.register(Grant, GrantAdmin)
admin.site.register(list(EDITABLE), RecordAdmin)
