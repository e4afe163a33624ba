"""The form that changes how an audience is defined, and the step of a refresh that applies the change."""

from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.forms import as_form_error
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions import handover
from audiences.expansions.forms import AudienceForm, FiltersForm, SizeField
from audiences.expansions.models import Audience
from audiences.seeds.models import Seed
from audiences.seeds.tasks import match_file
from audiences.universes import access
from workers.core.errors import BadInput
from workers.exports.size import Size

# The fields of an audience that decide who is in it.
DEFINITION = ("size", "method", "options", "exclude_id", "unlike_id")
UPLOADS = ("exclude", "unlike")
LISTS = ("excluded_seeds", "only_segments", "excluded_segments")


class EditForm(FiltersForm):
    """For any audience but a segment, which has its builder."""

    size = SizeField(help_text="A number of people, a share such as 5%, or a tier such as 1-3%.")
    days = forms.IntegerField(label="Within … days", min_value=1, max_value=3650, help_text="For a prediction.")
    method = AudienceForm.base_fields["method"]
    unlike = AudienceForm.base_fields["unlike"]
    weigh = AudienceForm.base_fields["weigh"]
    restricted = AudienceForm.base_fields["restricted"]
    drop_exclude = forms.BooleanField(label="Stop leaving out the uploaded list", required=False)
    drop_unlike = forms.BooleanField(label="Stop using the list of people to be unlike", required=False)

    def __init__(self, account: Account, audience: Audience, **options: Any) -> None:
        if reason := reason_not_to_edit(audience):
            raise BadInput(reason)
        universe = audience.universe
        is_prediction = audience.kind == "prediction"
        seeds = access.visible(account, Seed).filter(universe=universe, team=audience.team_id)
        super().__init__(
            seeds.exclude(pk=audience.seed_id or 0),
            access.visible(account, Audience).filter(team=audience.team_id),
            universe.latest_version if is_prediction else universe.built_version,
            **options,
        )
        self.account = account
        self.audience = audience
        for name in ("method", "unlike", "drop_unlike", "weigh", "restricted") if is_prediction else ("days",):
            del self.fields[name]
        if is_prediction:
            self.fields["days"].help_text = "Counted from the universe's last day."
        for role in UPLOADS:
            if getattr(audience, role):
                self.fields[role].help_text = "A new file replaces the list that it has now."
        self.initial = {
            **audience.options,
            **{name: self._offered(name) for name in LISTS},
            "size": audience.size,
            "method": audience.method,
            "countries": ", ".join(audience.options.get("countries") or ()),
        }

    def _offered(self, name: str) -> list[int]:
        """Those of the audience's lists that have a checkbox. A deleted seed has none, nor has another team's."""
        choices = self.other_seeds if name == "excluded_seeds" else self.segments
        return list(choices.filter(pk__in=self.audience.options.get(name) or ()).values_list("pk", flat=True))

    def clean_size(self) -> Size:
        with as_form_error():
            refuse_resizing_test(self.audience, str(self.cleaned_data["size"]))
        return self.cleaned_data["size"]

    def start(self) -> Job:
        chosen = self.cleaned_data
        audience = self.audience
        options = self.filters() | {name: chosen[name] for name in ("days", "weigh", "restricted") if name in chosen}
        for name in LISTS:
            # What could not be unticked stays, or an edit would let in people who were to be left out.
            offered = self._offered(name)
            options[name] += [number for number in audience.options.get(name) or () if number not in offered]
        return submit(
            "change-prediction" if audience.kind == "prediction" else "change-audience",
            f"Change {audience}",
            self.account,
            audience.universe,
            {role: [chosen[role]] for role in UPLOADS if role in chosen},
            on_behalf_of=audience,
            audience=audience.pk,
            size=str(chosen["size"]),
            method=chosen.get("method", audience.method),
            options=options,
            **{f"drop_{role}": chosen.get(f"drop_{role}", False) for role in UPLOADS},
        )


def reason_not_to_edit(audience: Audience) -> str:
    if audience.is_segment:
        return "A segment is changed through its rule."
    # A larger size, or a narrow filter, would reveal the seed by who is missing.
    if not audience.is_seedless and not handover.reaches_seed(audience):
        return "This audience came without its seed, so it cannot be edited. An admin can hand over the seed too."
    return ""


def refuse_resizing_test(audience: Audience, size: str) -> None:
    """Only exports of a test's size join it, so after a change of size its usual downloads would go unmeasured."""
    tested = audience.running_test_size()
    if tested and size not in (tested, audience.size):
        raise BadInput(f"A test of this audience is running at the size {tested}. End it before you change the size.")


def apply_edit(attempt: Attempt, audience: Audience) -> None:
    """Set on the audience, without saving it, what the job's `EditForm` asked for."""
    chosen = attempt.job.arguments
    if reason := reason_not_to_edit(audience):
        raise BadInput(reason)
    refuse_resizing_test(audience, chosen["size"])
    before = audience.options
    audience.size = chosen["size"]
    audience.method = chosen["method"]
    audience.options = before | chosen["options"]
    refuse_deleted_seeds(audience, before)
    for role in UPLOADS:
        uploaded = match_file(attempt, role, until=0.02)
        if uploaded or chosen[f"drop_{role}"]:
            setattr(audience, role, uploaded)


def refuse_deleted_seeds(audience: Audience, options_before: dict[str, Any]) -> None:
    """A seed leaves a copy only with the audiences that already leave it out, so one that an edit adds must exist."""
    added = set(audience.excluded_seed_ids) - set(options_before.get("excluded_seeds", ()))
    if Seed.objects.filter(pk__in=added).count() < len(added):
        raise BadInput("A seed that you chose to leave out has been deleted.")
