"""Several tests at once, through the product's own exports."""

import itertools
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.utils import timezone

from audiences.core.jobs.models import Folder
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.exports.plan import Plan
from audiences.lift.models import Cohort, LiftTest
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import write_manifest
from workers.exports.members import write_left_out, write_ranking
from workers.exports.size import Size
from workers.lift.groups import assigned_persons
from workers.lift.measure import Window, compare_sides
from workers.privacy.opt_outs import apply_opt_outs
from workers.privacy.stages import OptOutInput

USERS = 6000
LIFTS = (0.5, 0.2, 0)


class Team:
    """It makes audiences of any keys, and tests them with seeded draws."""

    def __init__(self, keeper, users, tmp_path):
        keeper.load("user_id\n" + "\n".join(f"u{n}" for n in range(users)))
        self.keeper = keeper
        self.folders = (tmp_path / f"folder-{n}" for n in itertools.count())

    def ranking(self, keys):
        out = next(self.folders)
        out.mkdir()
        write_ranking(out, np.array(keys, np.uint32), np.zeros(len(keys), np.float32))
        write_left_out(out, pl.DataFrame(schema={"key": pl.UInt32}))
        write_manifest(out, {})
        return Folder.store(out)

    def audience(self, keys):
        return Audience.objects.create(name="A", universe=self.keeper.universe, folder=self.ranking(keys), size="100%")

    def refresh(self, audience, keys):
        Audience.objects.filter(pk=audience.pk).update(folder=self.ranking(keys))

    def export(self, audience, **options):
        return Plan(Audience.objects.get(pk=audience.pk), **options).make(None)

    def opt_out(self, numbers):
        file = self.keeper.file("out.csv", "user_id\n" + "\n".join(f"u{n}" for n in numbers))
        out = next(self.folders)
        out.mkdir()
        apply_opt_outs(out, OptOutInput(file, self.keeper.universe.identity.path, reverse=False))
        Universe.objects.update(identity=Folder.store(out / "identity"))


def file_of(export):
    return set(Export.objects.get(pk=export.pk).current()["key"])


def side(export, control):
    return set(export.lift_test.assigned().filter(control=control)["key"])


@pytest.fixture
def team(keeper, tmp_path):
    return Team(keeper, 400, tmp_path)


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_new_test_never_changes_an_earlier_one(team, everywhere):
    first = team.audience(range(200))
    second = team.audience(range(400))
    export = team.export(first, control_share=0.3)
    team.export(second, control_share=0.5, everywhere=everywhere)
    assert file_of(export) == side(export, False)
    team.refresh(first, range(300))
    later = team.export(first)
    assert file_of(later) | side(later, True) == set(range(300))


def test_a_control_group_is_held_out_of_its_own_audiences_exports_alone(team):
    tested = team.audience(range(400))
    other = team.audience(range(400))
    before = team.export(tested)
    held = side(team.export(tested, size=Size(200), control_share=0.3), True)
    larger = team.export(tested)
    assert len(held) > 30
    assert held.isdisjoint(file_of(before) | file_of(larger))
    assert len(file_of(team.export(other))) == 400

    team.refresh(tested, range(399, -1, -1))
    assert side(team.export(tested, size=Size(200)), True).isdisjoint(file_of(larger))


def test_holding_out_of_everything_reaches_plain_exports_and_later_tests(team):
    first = team.audience(range(200))
    second = team.audience(range(400))
    plain = team.export(second)
    held = side(team.export(first, control_share=0.3, everywhere=True), True)
    later = team.export(second, control_share=0.3)
    assert held.isdisjoint(file_of(plain) | side(later, False) | side(later, True))

    # Those whom a refresh adds to the first are in the later test already, which must not lose them.
    team.refresh(first, range(400))
    team.export(first)
    assert file_of(later) == side(later, False)


@pytest.mark.parametrize("model", [Export, Audience])
def test_deleting_a_tests_export_or_audience_releases_nobody(team, model):
    audience = team.audience(range(400))
    before = team.export(audience)
    export = team.export(audience, control_share=0.3)
    test = export.lift_test
    held = side(export, True)
    model.objects.filter(pk={Export: export, Audience: audience}[model].pk).delete()
    assert set(LiftTest.objects.get(pk=test.pk).controls()["key"]) == held
    assert file_of(before) == set(range(400)) - held


@pytest.mark.parametrize("other", [{"control_share": 0.1}, {"size": Size(50)}, {"everywhere": True}])
def test_an_audience_has_one_running_test(team, other):
    audience = team.audience(range(400))
    team.export(audience, control_share=0.3)
    with pytest.raises(BadInput, match=r"with 30% held back\. End it first"):
        team.export(audience, **{"control_share": 0.3, **other})


def test_asking_for_the_same_again_adds_nothing(team):
    audience = team.audience(range(400))
    first, second = (Plan(audience, control_share=0.3) for _ in range(2))
    # As in a double click, both have been worked out before either is made.
    assert first.exported
    assert second.exported
    assert first.make(None) == second.make(None) == team.export(audience)
    assert [model.objects.count() for model in (Export, LiftTest, Cohort)] == [1, 1, 1]
    team.refresh(audience, range(300))
    assert team.export(audience) != first.make(None)
    assert Cohort.objects.count() == 1


@dataclass
class Campaigns:
    # For each test, its members.
    members: list[pl.DataFrame]
    # (days, users): by how much the campaigns that reach someone on that day multiply their chance of buying.
    effect: np.ndarray


def run_campaigns(team, rng, whole_identity):
    """Three tests start on days 0, 2 and 4, and all are refreshed on day 10 and after the opt-outs of day 20.

    A platform keeps whoever it was sent, until they opt out.
    """
    for model in (Export, LiftTest):
        model.objects.all().delete()
    Universe.objects.update(identity=whole_identity)
    audiences = [team.audience(rng.permutation(USERS)[:4000]) for _ in LIFTS]
    reached = np.zeros((len(LIFTS), 30, USERS), bool)
    exports = []

    def send(number, day, **options):
        known = list(Cohort.objects.values_list("pk", flat=True))
        export = team.export(audiences[number], **options)
        exports.append(export)
        Cohort.objects.exclude(pk__in=known).update(created_at=timezone.now() + timedelta(day))
        reached[number, day:, export.current()["key"].to_numpy()] = True

    for number in range(len(LIFTS)):
        send(number, 2 * number, control_share=0.3)
    for day in (10, 20):
        if day == 20:
            team.opt_out(rng.choice(USERS, USERS // 30, replace=False))
            refusers = pl.read_parquet(team.keeper.universe.identity.path / "identity.parquet").filter("opt_out")
            reached[:, day:, refusers["key"].to_numpy()] = False
        for number, audience in enumerate(audiences):
            team.refresh(audience, rng.permutation(USERS)[:4000])
            send(number, day)
    identity = team.keeper.universe.identity.path
    members = [assigned_persons(export.lift_test.assigned(), identity) for export in exports[: len(LIFTS)]]
    return Campaigns(members, np.prod(1 + np.array(LIFTS)[:, None, None] * reached, axis=0))


@pytest.mark.release
def test_three_overlapping_tests_each_cover_their_own_lift(keeper, tmp_path, monkeypatch):
    """1,000 trials: 20 draws of audiences, control groups and opt-outs, with 50 draws of who buys in each."""
    rng = np.random.default_rng(0)
    monkeypatch.setattr("secrets.randbits", lambda bits: int(rng.integers(2**bits)))
    team = Team(keeper, USERS, tmp_path)
    whole_identity = keeper.universe.identity
    start = timezone.localdate()
    last = start + timedelta(29)
    chance = rng.beta(2, 18, USERS)
    results = []
    for _ in range(20):
        campaigns = run_campaigns(team, rng, whole_identity)
        for _ in range(50):
            day = rng.integers(0, 30, USERS)
            buyers = np.flatnonzero(rng.random(USERS) < chance * campaigns.effect[day, np.arange(USERS)])
            days = np.datetime64(start) + day[buyers]
            orders = pl.DataFrame({"key": buyers.astype(np.uint32), "day": days, "stands": True})
            windows = [Window(start + timedelta(2 * number), last, last) for number in range(len(LIFTS))]
            results.append(list(map(compare_sides, campaigns.members, [orders] * 3, windows, [None] * 3)))

    for lift, of_test in zip(LIFTS, zip(*results, strict=True), strict=True):
        covered = np.mean([result["low"] <= lift <= result["high"] for result in of_test])
        print(f"A lift of {lift:.0%} is covered in {covered:.1%}")
        assert 0.93 <= covered <= 0.97
    assert np.mean([trial[-1]["verdict"] in ("it worked", "it did harm") for trial in results]) <= 0.06
