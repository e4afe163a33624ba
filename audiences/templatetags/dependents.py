"""The tag that lists what depends on a record."""

from typing import Any

from django import template
from django.db.models import Model

from audiences.upkeep.deleting.dependents import dependents_of, warning_about

register = template.Library()


@register.inclusion_tag("deleting/dependents.html", takes_context=True)
def dependents(context: template.RequestContext, record: Model, deleting: bool = False) -> dict[str, Any]:
    """List what depends on a record. When `deleting`, also say what becomes of each."""
    return {
        "groups": dependents_of(record, context["user"]),
        "deleting": deleting,
        "warning": warning_about(record) if deleting else "",
    }
