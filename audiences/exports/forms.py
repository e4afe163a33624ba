from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.expansions import handover
from audiences.expansions.forms import SizeField
from audiences.expansions.models import Audience
from audiences.exports.plan import Plan
from audiences.seeds.models import Seed
from audiences.universes import access
from workers.core.errors import BadInput
from workers.exports.formats import FORMATS
from workers.exports.size import Size


class ExportForm(forms.Form):
    """How to export an audience. For a seed, it asks only for the format and whether to include contacts."""

    size = SizeField(required=False, help_text="A number of people, a share such as 2%, or a tier such as 1-3%.")
    format = forms.ChoiceField(choices=[(name, form.title) for name, form in FORMATS.items()], required=False)
    with_seed = forms.BooleanField(label="With the seed's own people", required=False)
    contacts = forms.BooleanField(label="With plain e-mails and phones (CSV, Parquet)", required=False)
    control = forms.FloatField(label="Hold back this % as a control group", min_value=1, max_value=50, required=False)
    everywhere = forms.BooleanField(
        label="Hold them out of everything",
        required=False,
        help_text="Out of all your team's exports but earlier tests'. The lift is then that of all those campaigns.",
    )
    test_days = forms.IntegerField(label="For this many days", min_value=1, max_value=365, initial=30, required=False)
    expected_rate = forms.FloatField(
        label="The % who convert anyway", min_value=0.01, max_value=90, initial=2, required=False
    )

    def __init__(self, account: Account, source: Audience | Seed, **options: Any) -> None:
        super().__init__(initial={"size": getattr(source, "size", "")}, auto_id="export_%s", **options)
        self.account = account
        self.source = source
        if isinstance(source, Seed):
            self.fields = {name: self.fields[name] for name in ("format", "contacts")}

    def plan(self) -> Plan:
        chosen = self.cleaned_data
        access.require(self.account, "export", self.source.universe)
        if chosen["contacts"]:
            access.require(self.account, "contacts", self.source.universe)
        if chosen.get("with_seed") and isinstance(self.source, Audience) and self.source.seed:
            handover.require_seed(self.source)
        if chosen.get("size") and isinstance(self.source, Audience):
            _refuse_revealing_size(self.source, chosen["size"])
        options = dict(chosen)
        options["control_share"] = (options.pop("control", 0) or 0) / 100
        options["expected_rate"] = (options.pop("expected_rate", 0) or 0) / 100
        # A field that was left empty gets the plan's default.
        return Plan(self.source, **{name: value for name, value in options.items() if value})


def _refuse_revealing_size(audience: Audience, size: Size) -> None:
    limit = handover.export_limit(audience)
    if limit is not None and size.of(audience.glance()[0]) > limit:
        raise BadInput(
            f"This audience came without its seed, so it can be exported up to its own size, {audience.size}. "
            "An admin can hand over the seed too."
        )
