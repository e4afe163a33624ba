"""What an export would hold, worked out before it is made."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import polars as pl
from django.db import transaction
from django.utils import timezone

from audiences.models import Account, Audience, Experiment, Export, Folder, Seed
from audiences.templatetags.lookalike import people_count
from workers.errors import BadInput
from workers.exports import members
from workers.exports.formats import FORMATS
from workers.exports.lift import smallest_lift
from workers.exports.size import Size
from workers.manifest import Summary


@dataclass
class Plan:
    source: Audience | Seed
    format: str = "csv"
    size: Size | None = None
    with_seed: bool = False
    contacts: bool = False
    control_share: float = 0
    test_days: int = 30
    expected_rate: float = 0.02

    @cached_property
    def experiment(self) -> Experiment | None:
        """The audience's running test, if this is an export of its size; or a new one, still unsaved."""
        if not isinstance(audience := self.source, Audience):
            return None
        running, size = Experiment.running().filter(audience=audience).first(), str(self.size or audience.size)
        if running and self.control_share and running.size != size:
            raise BadInput(f"A test of this audience is running, at the size {running.size}. End it first.")
        if running or not self.control_share:
            return running if running and running.size == size else None
        owners = {"audience": audience, "universe": audience.universe, "team": audience.team}
        ends_at = timezone.now() + timedelta(days=self.test_days)
        return Experiment(name=audience.name, size=size, control_share=self.control_share, ends_at=ends_at, **owners)

    @property
    def identity(self) -> Path:
        return self.source.universe.identity.path

    @property
    def reach(self) -> members.Reach:
        return members.Reach.of(FORMATS[self.format], self.contacts)

    @cached_property
    def left_out(self) -> pl.DataFrame:
        """Those whom the audience was made to exclude."""
        if isinstance(self.source, Seed):
            return members.read_keys([])
        roles = [members.EXCLUDED] if self.with_seed else [members.EXCLUDED, members.SEED]
        return members.read_keys(file for role in roles for file in self.source.left_out(role))

    @cached_property
    def chosen(self) -> pl.DataFrame:
        """Before the format and other tests have taken anyone out."""
        source = self.source
        lists = [pl.DataFrame(schema={"key": pl.UInt32})]
        if isinstance(source, Audience):
            found = members.cut(source.ranking, self.size or Size.parse(source.size))
            lists.append(found.with_columns(self.experiment.sides(found)) if self.experiment else found)
        if isinstance(source, Seed) or self.with_seed:
            if not (seed := source if isinstance(source, Seed) else source.seed):
                raise BadInput("This audience's seed has been deleted, so it cannot be exported too.")
            people = pl.read_parquet(seed.folder.path / "people.parquet").select("key", "^value$")
            lists.append(members.apart_from(people, self.left_out, self.identity))
        people = pl.concat([*lists, pl.DataFrame(schema={"control": pl.Boolean})], how="diagonal")
        if len(lists) > 2:
            people = people.unique("key", keep="first", maintain_order=True)
        return members.contactable(people, self.identity)

    @cached_property
    def reachable(self) -> pl.DataFrame:
        people = members.contactable(self.chosen, self.identity, self.reach)
        return members.apart_from(people, self.left_out, self.identity, self.reach)

    @cached_property
    def held_elsewhere(self) -> pl.DataFrame:
        """The control groups of the tests that it does not join. A test stays with its team when its audience moves."""
        groups = [Experiment.held_back(self.source, besides=self.experiment)]
        if isinstance(self.source, Audience) and not self.experiment:
            tests = Experiment.running().filter(audience=self.source)
            groups += [test.assigned().filter("control").select("key") for test in tests]
        return pl.concat(groups)

    @cached_property
    def people(self) -> pl.DataFrame:
        """The own test's control group stays, marked as such."""
        people = members.apart_from(self.reachable, self.held_elsewhere, self.identity, self.reach)
        is_control = pl.col("control").fill_null(False)
        controls = people.filter(is_control).select("key")
        if self.experiment and self.experiment.pk:
            controls = pl.concat([controls, self.experiment.assigned().filter("control").select("key")])
        if controls.is_empty():
            return people
        treated = members.apart_from(people, controls, self.identity, self.reach)
        return people.filter(is_control | pl.col("key").is_in(treated["key"].implode()))

    def preview(self) -> Summary:
        form, control = FORMATS[self.format], self.people["control"]
        held, treated = int(control.sum()), int((~control).sum())
        exported = self.people.height - held
        lines = [f"{people_count(exported).capitalize()} people can be exported."]
        if lacking := self.chosen.height - self.reachable.height:
            details = "e-mail or phone" if form.by_phone else "e-mail"
            lines.append(f"Left out, with no usable {details} of their own: {people_count(lacking)}.")
        if elsewhere := self.reachable.height - self.people.height:
            lines.append(f"Left out, in another test's control group: {people_count(elsewhere)}.")
        if form.minimum:
            enough = "enough" if exported >= form.minimum else "too few"
            lines.append(f"That is {enough} for {form.title}, which needs {form.minimum:,}.")
        lift = smallest_lift(treated, held, self.expected_rate)
        if self.experiment:
            count = people_count(held) + ("" if self.experiment.pk else ", give or take the draw")
            showing = f"a lift of {lift:.0%} or more would show" if lift else "too few would convert to show any lift"
            lines.append(f"Held back as a control: {count}. If {self.expected_rate:.1%} convert anyway, {showing}.")
        return {
            "people": exported if exported >= 10 else None,
            "minimum": form.minimum,
            "smallest_lift": lift,
            "text": " ".join(lines),
        }

    def make(self, account: Account | None) -> Export:
        source, people = self.source, self.people
        exported = people.height - int(people["control"].sum())
        if not exported and FORMATS[self.format].spell:
            raise BadInput(f"None of these people has contact details that {FORMATS[self.format].title} can use.")
        folder = Folder.of_tables({"members.parquet": people, members.EXCLUDED: self.left_out}, people=exported)
        audience = source if isinstance(source, Audience) else None
        name = (
            f"{source.name[:90]}, {self.size or audience.size}{' and its seed' * self.with_seed}"
            if audience
            else source.name
        )
        with transaction.atomic():
            if self.experiment and not self.experiment.pk:
                if Experiment.running().filter(audience=audience).exists():
                    raise BadInput("A test of this audience has just been started. Export again to join it.")
                self.experiment.save()
            return Export.objects.create(
                name=name[:120],
                universe=source.universe,
                team=source.team,
                account=account,
                folder=folder,
                audience=audience,
                experiment=self.experiment,
                format=self.format,
                contacts=self.contacts and not FORMATS[self.format].spell,
            )
