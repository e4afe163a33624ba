from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Job
from audiences.pages import Request, page_of
from workers.exports.size import Size


def list_audiences(request: Request) -> HttpResponse:
    audiences = access.audiences(request.user).select_related("universe", "account", "folder", "build__version")
    if search := request.GET.get("q", "").replace("\0", "").strip():
        audiences = audiences.filter(name__icontains=search)
    context = {
        "page": page_of(request, audiences),
        "search": search,
        "under_way": access.jobs(request.user).filter(kind="expand", status__in=Job.ACTIVE),
        "universe": access.universes(request.user).order_by("build").first(),
        "can_start": access.universes(request.user).exclude(build=None).exists(),
        "may_add": access.may_add_universes(request.user),
    }
    return render(request, "expansions/list.html", context)


def show_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    rights, available = access.rights(request.user, audience.universe), audience.available()
    context = {
        "audience": audience,
        "made": audience.folder.summary,
        "available": available,
        "people": Size.parse(audience.size).of(available),
        "report": audience.report("contacts" if "contacts" in rights else "hashes"),
        "rights": rights,
    }
    return render(request, "expansions/audience.html", context)


@require_POST
def seed_from_group(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    groups = {str(number): group for number, group in enumerate(audience.report()["groups"])}
    if (number := request.POST.get("group", "")) not in groups:
        return redirect(audience)
    name = f"{audience.seed or audience}: {', '.join(groups[number]['traits'][:1]) or f'group {int(number) + 1}'}"[:100]
    arguments = {"name": name, "audience": audience.pk, "group": int(number)}
    return follow(submit("group", f"Make the seed {name}", request.user, audience.universe, None, **arguments))


@require_POST
def delete_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    audience.delete()
    messages.success(request, f"Deleted the audience {audience}.")
    return redirect("audiences")
