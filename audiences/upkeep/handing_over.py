"""Moving an audience to another team, and what that does to the work around it."""

from typing import Any

from django import forms
from django.db import transaction

from audiences.core.accounts.models import Account, Team
from audiences.core.audit import audit
from audiences.expansions import handover
from audiences.expansions.models import Audience
from audiences.expansions.segment_rules import lists_named_by, naming
from audiences.expansions.sharing import other_teams
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from audiences.universes import access
from workers.core.errors import BadInput
from workers.segments.rule import InAudience, InSeed

MAX_NAMED = 10


class HandOverForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.none(), label="Hand it over to", empty_label="Choose a team")
    with_seed = forms.BooleanField(label="With its seed", required=False)
    keep_shared = forms.BooleanField(label="Keep it shared with its present team", required=False)

    def __init__(self, account: Account, audience: Audience, **options: Any) -> None:
        super().__init__(auto_id="hand_over_%s", **options)
        self.account = account
        self.audience = audience
        # Its seed, if that is this account's to give.
        self.seed = handover.visible_seed(account, audience.seed)
        self.fields["team"].queryset = other_teams(audience)  # type: ignore[attr-defined]
        if audience.team:
            self.fields["keep_shared"].label = f"Keep it shared with {audience.team}"

    def clean_with_seed(self) -> bool:
        if self.cleaned_data["with_seed"] and not self.seed:
            raise forms.ValidationError("This audience has no seed that is yours to hand over.")
        return self.cleaned_data["with_seed"]

    @property
    def moved(self) -> list[Seed | Audience]:
        return [self.audience, self.seed] if self.seed and self.cleaned_data["with_seed"] else [self.audience]

    def consequences(self) -> list[str]:
        """What to know before handing over, in sentences."""
        return [*self._of_access(), *self._of_seed(), *self._of_tests(), *self._of_rules()]

    def _of_access(self) -> list[str]:
        audience = self.audience
        team = self.cleaned_data["team"]
        lines = [f"The team {team} will be able to change, refresh, share and delete it."]
        if audience.team:
            kept = "still see and download it" if self.cleaned_data["keep_shared"] else "no longer see it"
            lines.append(f"The team {audience.team} will {kept}, and keeps the exports that it has made.")
        if others := other_teams(audience).filter(shared_audiences=audience).exclude(pk=team.pk):
            lines.append(f"It stays shared with {', '.join(map(str, others))}.")
        return lines

    def _of_seed(self) -> list[str]:
        audience = self.audience
        team = self.cleaned_data["team"]
        seed = audience.seed
        if audience.is_seedless or (seed and seed.team == team):
            return []
        if not seed or seed not in self.moved:
            return [f"Without its seed, {team} can export it only up to its own size, {audience.size}."]
        lines = [f"The seed “{seed}” goes too, and {team} will be able to download its people."]
        if left_behind := list(seed.audiences.exclude(pk=audience.pk).exclude(team=None).exclude(team=team)):
            lines.append(
                f"Made from that seed, and then exported only up to their own size: {self._named(left_behind)}."
            )
        return lines

    def _of_tests(self) -> list[str]:
        tests = LiftTest.running().filter(audience=self.audience).exclude(team=self.cleaned_data["team"])
        return [
            f"A test of it runs until {test.last_day.day} {test.last_day:%B %Y}. That test and its result stay with "
            f"{test.team or 'the admins'}, and its control group stays out of every export of this audience."
            for test in tests
        ]

    def _of_rules(self) -> list[str]:
        """A rule may name only its own team's lists. Those of the admins, who have no team, may name any."""
        team = self.cleaned_data["team"]
        moved = self.moved
        lines = []
        used = [one for work in moved for one in _used_by(work) if one.team != team and one not in moved]
        if used:
            lines.append(f"It uses {self._named(used)}. It cannot be refreshed until {team} has that too.")
        users = [one for work in moved for one in naming(work) if one.team not in (None, team) and one not in moved]
        if users:
            lines.append(
                f"It is part of the definition of {self._named(users)}, which can then no longer be refreshed."
            )
        return lines

    def _named(self, works: list[Any]) -> str:
        """Other teams' work is only counted."""
        works = list(dict.fromkeys(works))
        seen = [one for one in works if access.visible(self.account, type(one)).filter(pk=one.pk).exists()]
        names = [f"“{one}”" for one in seen[:MAX_NAMED]]
        if unnamed := len(works) - len(names):
            names.append(f"{unnamed:,} more" if names else "another team's work")
        return ", ".join(names)

    @transaction.atomic
    def save(self) -> None:
        team = self.cleaned_data["team"]
        audience = self.audience
        for work in self.moved:
            if not type(work).objects.filter(pk=work.pk, team=work.team_id).update(team=team):
                raise BadInput(f"“{work}” has just been handed over or deleted by someone else.")
            moving = f"the {work._meta.verbose_name} {work} from {work.team or 'the admins'} to {team}"
            audit(self.account, "handed over", moving, work.universe)
        audience.shared_with.remove(team)
        if audience.team and self.cleaned_data["keep_shared"]:
            audience.shared_with.add(audience.team)
            audit(self.account, "shared", f"the audience {audience} with {audience.team}", audience.universe)


def _used_by(work: Seed | Audience) -> list[Seed | Audience]:
    named = lists_named_by(work)
    seed_ids = [one.in_seed for one in named if isinstance(one, InSeed)]
    audience_ids = [one.in_audience for one in named if isinstance(one, InAudience)]
    return [*Seed.objects.filter(pk__in=seed_ids), *Audience.objects.filter(pk__in=audience_ids)]
