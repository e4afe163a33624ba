"""Answers to what a job asks about a file, from its page or from the API, as a `Recipe` takes them."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from django import forms

from audiences.core.forms import as_form_error
from audiences.core.jobs.attempt import Attempt, Question
from audiences.core.jobs.models import Job
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.reading.answers import CONSENT_ROLES, checked_meaning, parse_answers
from workers.reading.layout import plain_name
from workers.reading.question import in_words
from workers.reading.recipe import ANY, Recipe
from workers.reading.roles import IGNORE, ORDERS, PROFILE, ROLES, ROLES_OF
from workers.reading.words import value_key
from workers.universe.cross_checks import ROLLING, SMALLER

SPELLINGS = {
    "dates": {"day-first": "01/02/2026 is 1 February", "month-first": "01/02/2026 is 2 January"},
    "decimal": {".": "A point: 1,234.5", ",": "A comma: 1.234,5"},
}


def recipe_so_far(job: Job) -> Recipe:
    """The universe's saved recipe, updated by the job's own options and by each round of answers since."""
    # A file of conversions need not be laid out as the universe's own are.
    recipe = Recipe.parse(job.universe.recipe if job.universe and job.kind == "load" else {})
    for answers in (job.arguments.get("recipe", {}), *job.arguments.get("answers", ())):
        recipe = recipe.with_answers({name: answer for name, answer in answers.items() if answer != ""})
    return recipe


def ask(attempt: Attempt, out: Path, question: Summary) -> NoReturn:
    """Wait for an answer, with the sampled rows that a stage left in `out`. A command cannot, so it stops."""
    if attempt.job.foreground:
        raise BadInput(in_words(question))
    samples = attempt.store(out / "samples")
    with attempt.fenced():
        attempt.job.uploads.add(samples)
    raise Question(question)


def resume_with(job: Job, *answers: dict[str, Any]) -> None:
    """Resume a waiting job with these answers. Answering also approves any loss of data that the question named."""
    losses = any(doubt["about"] in (SMALLER, ROLLING) for doubt in job.question.get("doubts", ()))
    approved = job.arguments.get("approved") or losses or "smaller" in job.question
    earlier = job.arguments.get("answers", [])
    job.resume({**job.arguments, "answers": [*earlier, *answers], "approved": approved, "ask": ""})


def role_field(number: int, table: str, place: int) -> str:
    """The name of a column's role field. It includes the table, so a value sent for another table is ignored."""
    return f"role_{number}_{table}_{place}"


def meaning_field(number: int, place: int, role: str, value: str) -> str:
    return f"meaning_{number}_{place}_{role}_{value}"


def page_answers(job: Job, sent: Mapping[str, str], pinned: Collection[str] = ()) -> dict[str, Any]:
    """The answers in the question page's fields. Whatever was not `sent` stays as the question has it.

    `pinned` are the fields that the person changed.
    """
    recipe = recipe_so_far(job)
    answers: dict[str, Any] = {"tables": {}, "roles": {ANY: {}}, "meanings": {}, "consent": {}, "mapping": {}}
    for number, file in enumerate(job.question.get("files", ())):
        table = sent.get(f"table_{number}", "")
        if table not in ROLES_OF:
            table = file["table"]
        doubts = _doubts_about(job, file)
        if table != file["table"] or any("--table" in doubt["option"] for doubt in doubts):
            answers["tables"][file["key"]] = table

        for place, column in enumerate(file["columns"]):
            field = role_field(number, table, place)
            role = sent.get(field, column["role"] if table == file["table"] else "")
            is_doubted = any(doubt["column"] == column["name"] for doubt in doubts)
            if is_doubted and must_be_chosen(job, column) and not sent.get(field):
                continue
            # Left at "not used" or "describes them", a column stays open: it may hold a refusal or a refund one day.
            is_chosen = role not in (IGNORE, PROFILE) or role != column["role"] or is_doubted or field in pinned
            if is_chosen and role in (*ROLES_OF[table], IGNORE):
                _give_role(answers, table, column["name"], role)
                if meanings := _sent_meanings(sent, prefix=meaning_field(number, place, role, "")):
                    answers["meanings"][plain_name(column["name"])] = meanings
        answers["mapping"] |= dict.fromkeys(_mapped_elsewhere(recipe, file, table))

    answers |= {name: sent[name] for name, choices in SPELLINGS.items() if sent.get(name) in choices}
    if sent.get("unrelated"):
        answers["unrelated"] = True
    return answers


def _doubts_about(job: Job, file: Summary) -> list[Summary]:
    doubts = job.question.get("doubts", ())
    return [doubt for doubt in doubts if doubt["file"] == file["name"] or file["name"] in doubt["text"]]


def _sent_meanings(sent: Mapping[str, str], prefix: str) -> dict[str, Any]:
    """The meaning that was given to each of a column's values, from the fields whose names have this prefix."""
    return {
        value_key(name.removeprefix(prefix)): checked_meaning(meaning.strip())
        for name, meaning in sent.items()
        if name.startswith(prefix) and meaning
    }


def must_be_chosen(job: Job, column: Summary) -> bool:
    """Whether a column in doubt needs an explicit answer.

    Left unused, it would make every row count as a conversion.
    """
    return job.kind == "measure" and column["role"] == IGNORE


def _give_role(answers: dict[str, Any], table: str, header: str, role: str) -> None:
    """Record a column's role, and withdraw whatever a command said of that column."""
    name = plain_name(header)
    answers["roles"].setdefault(table, {})[name] = role
    answers["roles"][ANY][name] = None
    answers["consent"][name] = None


def _mapped_elsewhere(recipe: Recipe, file: Summary, table: str) -> list[str]:
    """The names of the commands' `--map` answers about this table, which the page's answers replace."""
    headers = {plain_name(column["name"]) for column in file["columns"]}
    return [
        name
        for name, header in recipe.mapping.items()
        if name.startswith(f"{table}.") or ("." not in name and (table == "orders" or plain_name(header) in headers))
    ]


def with_answers(job: Job, answers: dict[str, Any]) -> dict[str, Any]:
    return asdict(recipe_so_far(job).with_answers(answers))


class AnswerForm(forms.Form):
    """For the API: what is left out is accepted as the question suggests it."""

    dates = forms.ChoiceField(choices=SPELLINGS["dates"].items(), required=False)
    decimal = forms.ChoiceField(choices=SPELLINGS["decimal"].items(), required=False)
    unrelated = forms.BooleanField(required=False)

    def __init__(self, job: Job, **options: Any) -> None:
        super().__init__(**options)
        self.job = job
        files = job.question.get("files", ())
        columns = [column for file in files for column in file["columns"]]
        headers = [(column["name"], column["name"]) for column in columns]
        self.profiled = [column["name"] for column in columns if column["role"] == PROFILE]
        self.fields["profile"] = forms.MultipleChoiceField(choices=headers, required=False)
        for role in ROLES:
            self.fields[f"map_{role}"] = forms.ChoiceField(choices=headers, required=False)
        for file in files:
            self.fields[f"table_{file['key']}"] = forms.ChoiceField(choices=[(t, t) for t in ROLES_OF], required=False)
        for column in columns:
            name = plain_name(column["name"])
            self.fields[f"consent_{name}"] = forms.ChoiceField(choices=[(r, r) for r in CONSENT_ROLES], required=False)
            for value in column["values"]:
                # A question's own words spell the column as its file does.
                for spelling in (name, column["name"]):
                    self.fields[f"value_{spelling}:{value['value']}"] = forms.CharField(required=False)

    def _with_prefix(self, prefix: str) -> list[tuple[str, str]]:
        given = [name for name in self.cleaned_data if name.startswith(prefix) and name in self.data]
        return [(name.removeprefix(prefix), self.cleaned_data[name]) for name in given]

    def clean(self) -> None:
        roles = [*self._with_prefix("map_"), *((PROFILE, header) for header in self.cleaned_data.get("profile", ()))]
        with as_form_error():
            self.corrections = parse_answers(
                roles, self._with_prefix("consent_"), self._with_prefix("value_"), self._with_prefix("table_")
            )
        if "profile" in self.data:
            self._narrow_profile(self.cleaned_data.get("profile", []))

    def _narrow_profile(self, headers: list[str]) -> None:
        """Make these the only columns of the orders that describe the customer."""
        self.corrections["profile"] = headers
        withdrawn = dict.fromkeys(plain_name(header) for header in self.profiled if header not in headers)
        roles = self.corrections.setdefault("roles", {})
        for table in (ANY, ORDERS):
            roles[table] = withdrawn | roles.get(table, {})

    def resume(self) -> None:
        sent = {name: self.cleaned_data[name] for name in ("dates", "decimal", "unrelated")}
        resume_with(self.job, page_answers(self.job, sent), self.corrections)
