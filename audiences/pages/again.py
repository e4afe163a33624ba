"""The way back from a refused job to its form, filled in as it was sent.

The values come from the job's own arguments and uploads, so nothing more is stored.
"""

from typing import Any, TypeVar

from django import forms
from django.contrib import messages

from audiences.core.accounts.requests import Request
from audiences.core.jobs.kinds import KINDS
from audiences.core.jobs.models import Job
from audiences.universes import access

Form = TypeVar("Form", bound=forms.BaseForm)
# The arguments under which jobs keep several of their form's fields.
GROUPS = ("options", "filters", "answers", "asked", "recipe")
# A text box is sent as a file. By the kind of job: the box, and the file's role and name.
TEXT_BOXES = {"match": ("pasted", "seed", "Pasted list.txt"), "forget": ("people", "people", "people.txt")}


def start_again_url(job: Job) -> str | None:
    """The page where what was refused can be put right. A job that only a command starts has none."""
    form_url = KINDS[job.kind].form_url
    if not form_url:
        return None
    url = form_url(job)
    separator = "&" if "?" in url else "?"
    return f"{url}{separator}again={job.pk}"


def refilled(request: Request, form: Form, *kinds: str) -> Form:
    """Fill in the form from the job whose id is in `?again=`, if that job is of one of these kinds."""
    number = request.GET.get("again", "")
    if request.method != "GET" or not (number.isdecimal() and len(number) < 18):
        return form
    job = access.jobs(request.user).filter(pk=int(number), kind__in=kinds).first()
    if not job:
        return form
    typed = _typed(job)
    lost = dict(job.arguments.get("uploads", {}))
    # People's details go back only to whoever typed them.
    if job.kind in TEXT_BOXES and job.account == request.user:
        box, role, name = TEXT_BOXES[job.kind]
        if text := _uploaded_text(job, role, name):
            typed[box] = text
            del lost[role]
    form.initial = {**form.initial, **{name: typed[name] for name in form.fields if name in typed}}
    if job.error:
        messages.error(request, job.error)
    if lost:
        messages.warning(request, _choose_again(form, list(lost)))
    return form


def _typed(job: Job) -> dict[str, Any]:
    """The job's arguments, flattened back into the names of its form's fields."""
    arguments = job.arguments
    typed = {**arguments, "review": arguments.get("ask") == "always"}
    for group in GROUPS:
        values = arguments.get(group)
        if isinstance(values, dict):  # A load's `answers` are a list.
            typed |= values
    if isinstance(arguments.get("rule"), dict):  # An expansion that picks its own seed.
        typed |= arguments["rule"].get("answers", {})
    typed |= {f"column_{position}": role for position, role in enumerate(arguments.get("roles", ()))}
    typed["countries"] = ", ".join(typed.get("countries") or ())
    return typed


def _uploaded_text(job: Job, role: str, name: str) -> str:
    """The text that was typed into a box, or "" once its upload has expired or been erased."""
    upload = job.uploads.filter(key=job.arguments.get("uploads", {}).get(role)).first()
    if not upload or not (upload.path / name).exists():
        return ""
    return (upload.path / name).read_text("utf-8", errors="replace")


def _choose_again(form: forms.BaseForm, roles: list[str]) -> str:
    """A warning that names the files to choose again.

    A page cannot fill them in, and none must be dropped unnoticed.
    """
    labels = [f"“{form[role].label}”" for role in roles if role in form.fields]
    if not labels:
        return "Give the list again. The rest is as you sent it."
    return f"Fill in {' and '.join(labels)} again. The rest is as you sent it."
