"""The page that makes a seed by a rule, with its live count."""

from pathlib import Path
from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render

from audiences.accounts import access
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Universe
from audiences.pages import Request, submitted
from workers.errors import BadInput
from workers.seeds.rules import RULES, choices, possible_rules
from workers.tables.limits import MIN_SEED


class RuleForm(forms.Form):
    percent = forms.FloatField(label="The top % of those who spent anything", min_value=0.01, max_value=100, initial=10)
    category = forms.ChoiceField()
    trait = forms.ChoiceField()
    item = forms.CharField(label="The item's name or id", max_length=300, widget=forms.TextInput({"list": "items"}))
    days = forms.IntegerField(
        label="In the last … days",
        min_value=1,
        max_value=36_500,
        required=False,
        help_text="Counted back from the universe's last event. Empty means ever.",
    )

    def __init__(self, rule: str, version: Path, **options: Any) -> None:
        super().__init__(**options)
        self.fields = {name: self.fields[name] for name in RULES[rule].asks}
        for name, field in self.fields.items():
            if isinstance(field, forms.ChoiceField):
                field.choices = [(answer, answer) for answer in choices(version, name)]


def new_rule(request: Request, pk: int) -> HttpResponse:
    universe, version, rule = _chosen(request, pk)
    form = RuleForm(rule, version, **submitted(request)) if rule else None
    if form and form.is_valid():
        title = f"Pick a seed: {RULES[rule].title.lower()}"
        return follow(submit("rule", title, request.user, universe, rule=rule, answers=form.cleaned_data))
    context = {
        "universe": universe,
        "rule": rule,
        "rules": [(name, RULES[name].title) for name in possible_rules(version)],
        "form": form,
        "items": choices(version, "item") if form and "item" in form.fields else [],
    }
    return render(request, "seeds/rule.html", context)


def count_rule(request: Request, pk: int) -> HttpResponse:
    universe, version, rule = _chosen(request, pk)
    if not rule:
        raise Http404
    form, said = RuleForm(rule, version, data=request.GET), "Fill in the rule to see how many people it picks."
    try:
        if form.is_valid():
            picked = RULES[rule].pick(version, **form.cleaned_data)
            count, users = picked.people.height, universe.serving_build().users
            said = f"{count:,} people, {count / users:.1%} of {universe}."
            said += f" {picked.unlike.height:,} saw it and did not click." if picked.unlike.height >= MIN_SEED else ""
            said = said if count >= MIN_SEED else f"Fewer than {MIN_SEED} people, which is too few for a seed."
    except BadInput as error:
        said = str(error)
    return HttpResponse(said, content_type="text/plain; charset=utf-8")


def _chosen(request: Request, pk: int) -> tuple[Universe, Path, str]:
    """The rule that the address names, or the first that this universe's tables allow, or none."""
    universe = get_object_or_404(access.universes(request.user).exclude(build=None), pk=pk)
    version = universe.serving_build().version.folder.path
    possible, wanted = possible_rules(version), request.GET.get("rule", "")
    return universe, version, wanted if wanted in possible else next(iter(possible), "")
