"""The page on which a job asks how to read its files, with totals that follow the answers."""

from pathlib import Path
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from audiences.core.accounts.requests import Request
from audiences.core.jobs.models import Job
from audiences.pages.common import follow
from audiences.universes import access
from audiences.universes.loading import start_correction
from audiences.universes.questions import (
    SPELLINGS,
    meaning_field,
    must_be_chosen,
    page_answers,
    resume_with,
    role_field,
    with_answers,
)
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.lift import conversions_file
from workers.reading.layout import plain_name
from workers.reading.proposing.conversions import LOGS, UNUSED_ROLES
from workers.reading.question import SAMPLED_ROWS
from workers.reading.roles import IGNORE, MEANINGS, ROLES, ROLES_OF, TABLE_TITLES
from workers.reading.words import spaced, value_key
from workers.universe import load
from workers.universe.cross_checks import ROLLING, SMALLER, UNRELATED


def answer_load(request: Request, pk: int) -> HttpResponse:
    """Show a job's question, or resume the job with the answers. A POST with `preview` only redraws the form."""
    job = access.own_job(request.user, pk)
    if job.status != Job.Status.WAITING:
        return follow(job)
    pinned = request.POST.getlist("pinned")
    error = ""
    try:
        answers = page_answers(job, request.POST.dict(), pinned) if request.method == "POST" else {}
    except BadInput as refusal:
        sent = {name: value for name, value in request.POST.dict().items() if not name.startswith("meaning_")}
        answers = page_answers(job, sent, pinned)
        error = str(refusal)
    if request.method == "POST" and "preview" not in request.POST and not error:
        resume_with(job, answers)
        return follow(job)
    context = {**_question_context(job, answers), "job": job, "error": error, "pinned": pinned}
    return render(
        request, "universes/answer_form.html" if "preview" in request.POST else "universes/answer.html", context
    )


def _question_context(job: Job, answers: dict[str, Any]) -> dict[str, Any]:
    asked = job.question
    recipe = with_answers(job, answers)
    samples = job.uploads.filter(summary__samples=True).order_by("pk").last()
    preview = _preview(job, samples.path, recipe) if samples else {}
    # The preview reads only sampled rows, so the job's reading of the whole files is shown until something is answered.
    follows_preview = answers and len(preview.get("files", ())) == len(asked.get("files", ()))
    files = preview["files"] if follows_preview else asked.get("files", ())
    doubts_by_text = {
        doubt["text"]: doubt for doubt in (*asked.get("doubts", ()), *(preview["doubts"] if follows_preview else ()))
    }
    doubts = [doubt for doubt in doubts_by_text.values() if doubt["about"] not in (SMALLER, ROLLING)]
    losses = [doubt["text"] for doubt in doubts_by_text.values() if doubt["about"] in (SMALLER, ROLLING)]
    about = {doubt["about"] for doubt in doubts_by_text.values()}
    return {
        "files": [_file(job, number, file, doubts, recipe) for number, file in enumerate(files)],
        "doubts": doubts,
        "losses": losses or asked.get("smaller", ()),
        "is_rolling": ROLLING in about,
        "is_unrelated": UNRELATED in about,
        "spellings": [(name, SPELLINGS[name].items(), recipe[name]) for name in SPELLINGS if name in about],
        "recipe": recipe,
        "receipt": preview.get("receipt"),
        "unreadable": preview.get("error"),
        "sampled_rows": None if preview.get("is_whole") else SAMPLED_ROWS,
        "tables": [(name, title) for name, title in TABLE_TITLES.items() if job.kind == "load" or name in LOGS],
    }


def _preview(job: Job, samples: Path, recipe: dict[str, Any]) -> Summary:
    if job.kind == "measure":
        return conversions_file.preview(samples, recipe, job.question["people"])
    return load.preview(samples, recipe)


def _file(job: Job, number: int, file: Summary, doubts: list[Summary], recipe: dict[str, Any]) -> Summary:
    """One file's part of the form. Columns in doubt come first, and those that are not used are folded away."""
    asked = job.question["files"][number]
    roles = [role for role in (*ROLES_OF[file["table"]], IGNORE) if job.kind == "load" or role not in UNUSED_ROLES]
    doubted = {doubt["column"] for doubt in doubts if doubt["file"] == asked["name"]}
    answered = recipe["roles"].get(file["table"], {})
    columns = []
    for place, (column, as_asked) in enumerate(zip(file["columns"], asked["columns"], strict=False)):
        role = column["role"]
        is_doubted = column["name"] in doubted
        is_answered = plain_name(column["name"]) in answered
        values = [
            {**value, "field": meaning_field(number, place, role, value["value"])}
            for value in _values(column, as_asked, recipe)
        ]
        columns.append(
            {
                **column,
                "field": role_field(number, file["table"], place),
                "values": values,
                "meanings": MEANINGS.get(role, {}).items(),
                "is_doubted": is_doubted,
                "is_unanswered": is_doubted and must_be_chosen(job, column) and not is_answered,
                "is_folded": role == as_asked["role"] == IGNORE and not is_doubted,
            }
        )
    unfolded = [column for column in columns if not column["is_folded"]]
    return {
        **file,
        "rows": asked["rows"],
        "field": f"table_{number}",
        "roles": [(role, ROLES[role].title) for role in dict.fromkeys(roles)],
        "open": sorted(unfolded, key=lambda column: not column["is_doubted"]),
        "folded": [column for column in columns if column["is_folded"]],
    }


def _values(column: Summary, as_asked: Summary, recipe: dict[str, Any]) -> list[Summary]:
    """A column's values, each with its meaning now. While its role is unchanged, they are those of the whole file."""
    previewed = {value["value"]: value["meaning"] for value in column["values"]}
    answered = recipe["meanings"].get(plain_name(column["name"]), {})
    source = as_asked if column["role"] == as_asked["role"] and as_asked["values"] else column
    values = []
    for value in source["values"]:
        text = value["value"]
        meaning = previewed.get(text) or answered.get(value_key(text)) or value["meaning"]
        values.append({**value, "title": spaced(text), "meaning": meaning})
    return values


@require_POST
def correct_load(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    try:
        return follow(start_correction(request.user, universe))
    except BadInput as error:
        messages.warning(request, str(error))
        return redirect(f"{universe.get_absolute_url()}load/?review=1")
