"""Find the definition behind an uploaded list: the few timed conditions that pick out its members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from workers.core.matrices import Array, even_sample, holders, sparse_from_entries
from workers.core.wording import counted
from workers.history.daily import Daily
from workers.history.definition import Condition, Definition, Measure, Quantity
from workers.history.history import History
from workers.reading.events import PURCHASES
from workers.reading.limits import MIN_SEED

# A definition covers this much of the seed, and the seed is this much of those who meet it, beyond its usual share.
MIN_COVERAGE = 0.9
MIN_OWNERSHIP = 0.6
MAX_CONDITIONS = 3
MAX_KINDS = 12
SAMPLED_MEMBERS = 1500
SAMPLED_OTHERS = 6000
# A list is drawn on another day than the data, so these shares of its members may fall short of a threshold.
OUTLIER_SHARES = (0, 0.02, 0.05, 0.09)
# What a window, and a further condition, must add to the F1 score.
WINDOW_GAIN = 0.003
CONDITION_GAIN = 0.03
USUAL_WINDOWS = (7, 14, 30, 60, 90, 180, 365, 730)
# A random seed would hold all of an item's users less often than this.
MAX_P_VALUE = 1e-5
# The seed's share of those who have something that only comes with joining it.
MIN_EXCLUSIVE_OWNERSHIP = 0.75
# Only conditions with this share of the best F1 score have their window refined.
NEAR_BEST = 0.9
# A further condition must leave less than this share of the error, 1 - F1.
MAX_REMAINING_ERROR = 0.95
# The final check allows for this much less coverage, since the search saw only a sample.
COVERAGE_TOLERANCE = 0.02
# Each round of refining tries windows within this share of the best so far.
REFINING_RADII = (0.5, 0.04)
WINDOWS_PER_ROUND = 25


@dataclass(frozen=True)
class Candidate:
    condition: Condition
    # For each user of the sample, whether they meet it and the conditions before it.
    met: Array
    score: float


@dataclass(frozen=True)
class Sample:
    """Sampled seed members, then sampled others. `others_weight` makes up for their different sampling rates."""

    history: History
    members: int
    others_weight: float

    @classmethod
    def draw(cls, history: History, seed: Array, others: Array) -> "Sample":
        members = even_sample(np.flatnonzero(seed), SAMPLED_MEMBERS)
        compared = even_sample(np.flatnonzero(others), SAMPLED_OTHERS)
        weight = (others.sum() / len(compared)) / (seed.sum() / len(members))
        return cls(history.of(np.concatenate([members, compared])), len(members), weight)

    def score(self, met: Array) -> Array:
        """The F1 score of `met` (..., users) as a prediction of the seed, or zero if it covers too little."""
        inside = np.count_nonzero(met[..., : self.members], axis=-1)
        outside = np.count_nonzero(met[..., self.members :], axis=-1) * self.others_weight
        f1 = 2 * inside / (inside + outside + self.members)
        return np.where(inside >= MIN_COVERAGE * self.members, f1, 0)


def find_definition(history: History, seed: Array, others: Array) -> Definition | None:
    """The conditions that tell the `seed` from the `others`, or None if no few conditions do."""
    known = history.known()
    if np.count_nonzero(seed & known) < max(MIN_SEED, MIN_COVERAGE * seed.sum()) or not (others & known).any():
        return None
    sample = Sample.draw(history, seed, others)
    rows = {quantity: quantity.rows(sample.history) for quantity in _quantities(sample)}
    chosen = _choose_greedily(sample, rows, _windows(history.period.days))
    if not chosen:
        return None
    met = chosen[-1].met
    if not _picks_out(met[: sample.members], met[sample.members :], sample.others_weight):
        return None
    chosen = _without_redundant_first(sample, chosen, rows)
    definition = Definition(tuple(candidate.condition for candidate in chosen))
    # A sample says little about a seed that is a tiny share of everyone, so check on everyone.
    met = definition.met(history)
    return definition if _picks_out(met[seed], met[others & known], others_weight=1) else None


def _choose_greedily(sample: Sample, rows: dict[Quantity, Daily], windows: list[int]) -> list[Candidate]:
    """Add the best condition, one at a time, for as long as that raises the F1 score enough."""
    chosen: list[Candidate] = []
    met = sample.history.known()
    for _ in range(MAX_CONDITIONS):
        score_so_far = float(sample.score(met))
        rough = [_best(sample, quantity, rows[quantity], windows, met) for quantity in rows]
        top_score = max(candidate.score for candidate in rough)
        near_best = [candidate for candidate in rough if candidate.score >= NEAR_BEST * top_score]
        refined = [_with_exact_window(sample, one, rows[one.condition.quantity], met) for one in near_best]
        best = max(refined, key=_preference)
        if 1 - best.score >= MAX_REMAINING_ERROR * (1 - score_so_far):
            break
        if chosen and best.score < score_so_far + CONDITION_GAIN:
            break
        chosen.append(best)
        met = best.met
        if best.score > 1 - CONDITION_GAIN:
            break
    return chosen


def _picks_out(members_met: Array, others_met: Array, others_weight: float) -> bool:
    """Whether nearly all of the seed meets a definition, and those who meet it are mostly the seed."""
    usual_share = len(members_met) / (len(members_met) + len(others_met) * others_weight)
    share = members_met.sum() / max(1, members_met.sum() + others_met.sum() * others_weight)
    ownership = (share - usual_share) / (1 - usual_share)
    return bool(members_met.mean() >= MIN_COVERAGE - COVERAGE_TOLERANCE and ownership >= MIN_OWNERSHIP)


def _preference(candidate: Candidate) -> float:
    """The F1 score less a penalty for having a window, rounded so that near ties go to the earlier candidate."""
    penalty = WINDOW_GAIN if candidate.condition.days else 0
    return round(candidate.score - penalty, 3)


def _without_redundant_first(sample: Sample, chosen: list[Candidate], rows: dict[Quantity, Daily]) -> list[Candidate]:
    """Drop the first condition if the later ones do about as well without it."""
    later = chosen[1:]
    if not later:
        return chosen
    met = sample.history.known()
    for candidate in later:
        daily = rows[candidate.condition.quantity]
        met &= candidate.condition.holds(daily.total(daily["amount"], candidate.condition.days))
    return later if sample.score(met) > chosen[-1].score - CONDITION_GAIN else chosen


def _windows(longest: int) -> list[int]:
    steps = np.geomspace(1, max(1, longest), 16).round().astype(int).tolist()
    return sorted(days for days in {*steps, *USUAL_WINDOWS} if days < longest)


def _with_exact_window(sample: Sample, rough: Candidate, rows: Daily, met: Array) -> Candidate:
    """Two rounds of ever closer windows around the best one so far."""
    best = rough
    for radius in REFINING_RADII:
        days = best.condition.days
        if not days:
            break
        nearby = np.linspace(days * (1 - radius), days * (1 + radius), WINDOWS_PER_ROUND)
        windows = np.unique(nearby.round().clip(1).astype(int)).tolist()
        closer = _best(sample, best.condition.quantity, rows, windows, met)
        if closer.score > best.score:
            best = closer
    return best


def _best(sample: Sample, quantity: Quantity, rows: Daily, windows: Sequence[int], met: Array) -> Candidate:
    """The best threshold and window for one quantity, among those who have `met` the conditions so far."""
    totals = _totals_by_window(rows, windows)
    days_of_window = [*windows, None]
    all_time = len(windows)
    ascending = np.sort(totals[:, : sample.members], axis=1)
    outlier_counts = [int(share * sample.members) for share in OUTLIER_SHARES]
    candidates = []
    for at_most in (False, True):
        # The thresholds that leave out so many members, as (windows, thresholds, 1).
        if at_most:
            thresholds = ascending[:, ::-1][:, outlier_counts, None]
            holds = totals[:, None] <= thresholds
        else:
            thresholds = ascending[:, outlier_counts, None]
            holds = totals[:, None] >= thresholds
        scores = sample.score(holds & met)  # (windows, thresholds)
        best_of_all_time = (all_time, int(scores[all_time].argmax()))
        best_of_any_window = divmod(int(scores.argmax()), len(outlier_counts))
        for window, index in (best_of_all_time, best_of_any_window):
            condition = Condition(quantity, float(thresholds[window, index, 0]), days_of_window[window], at_most)
            candidates.append(Candidate(condition, holds[window, index] & met, float(scores[window, index])))
    return max(candidates, key=_preference)


def _totals_by_window(rows: Daily, windows: Sequence[int]) -> Array:
    """(windows + 1, users): each user's total amount in each of the ascending windows, and then over all time."""
    shortest_window = np.searchsorted(windows, rows.day, "right")
    cell = shortest_window * rows.users + rows.user
    sums = np.bincount(cell, rows["amount"], minlength=(len(windows) + 1) * rows.users)
    return sums.reshape(-1, rows.users).cumsum(axis=0)


def _quantities(sample: Sample) -> Iterator[Quantity]:
    """The quantities to try. The simplest come first, since a tie goes to the earlier one."""
    history = sample.history
    if history.sells:
        yield Quantity("purchase days")
        yield Quantity("orders")
    if history.priced:
        yield Quantity("spend")
    if history.sells:
        yield Quantity("lines")
    kinds = [kind for kind in history.kinds if kind not in PURCHASES]
    if kinds:
        yield Quantity("active days")
    members_rows = slice(history.events.starts[sample.members])
    held = _distinct_users(history.events.user[members_rows], history.events["kind"][members_rows], len(history.kinds))
    common = [kind for kind in kinds if held[history.kinds.index(kind)] >= MIN_COVERAGE * sample.members]
    for kind in dict.fromkeys([*common[:MAX_KINDS], *kinds[:3]]):
        yield Quantity("events", (kind,), kind.replace("_", " "))
    yield from _item_sets(sample, "bought")
    if kinds:
        yield from _item_sets(sample, "liked")


def _item_sets(sample: Sample, measure: Measure) -> Iterator[Quantity]:
    """Items and categories that nearly all of the seed has, and the set of items that hardly anyone else has."""
    catalogue = sample.history.catalogue.with_columns(title=pl.coalesce("title", "item_id"))
    rows = sample.history.items
    if measure == "bought":
        rows = rows.where(rows["bought"])
    is_member = rows.user < sample.members

    def counts(group_of_item: Array) -> tuple[Array, Array]:
        """For each group of items, how many members have any of it, and the weighted number of others who do."""
        groups = group_of_item[rows["item"]]
        width = group_of_item.max(initial=0) + 1
        inside = _distinct_users(rows.user[is_member], groups[is_member], width)
        outside = _distinct_users(rows.user[~is_member], groups[~is_member], width)
        return inside, outside * sample.others_weight

    def rarest_common(inside: Array, outside: Array) -> list[int]:
        """Of the groups that nearly all members have, the three that the fewest others have."""
        common = np.flatnonzero(inside >= MIN_COVERAGE * sample.members)
        return common[np.argsort(outside[common], kind="stable")[:3]].tolist()

    inside, outside = counts(np.arange(catalogue.height))
    for item in rarest_common(inside, outside):
        yield Quantity(measure, (catalogue["item_id"][item],), catalogue["title"][item])
    category = catalogue["category"].rank("dense").fill_null(0).to_numpy()
    for number in rarest_common(*counts(category)):
        if number == 0:  # The items with no category.
            continue
        items = catalogue.filter(category == number)
        yield Quantity(measure, tuple(items["item_id"]), f"something from {items['category'][0]}")
    usual = sample.members / (sample.members + (rows.users - sample.members) * sample.others_weight)
    is_rare_outside = outside <= 0.1 * inside
    is_significant = (inside >= 3) & (usual**inside < MAX_P_VALUE)
    exclusive = np.flatnonzero(is_rare_outside & is_significant)
    if len(exclusive) > 1:
        commonest = catalogue["title"][int(exclusive[inside[exclusive].argmax()])]
        title = f"{commonest} or one of {counted(len(exclusive) - 1, 'other item')}"
        yield Quantity(measure, tuple(catalogue["item_id"].gather(exclusive)), title)


def _distinct_users(users: Array, things: Array, width: int) -> Array:
    """For each of `width` things, how many different users have it, given a user and a thing for each row."""
    return holders(sparse_from_entries(users, things, 1, (users.max(initial=0) + 1, width)))


def first_exclusive_days(history: History, seed: Array) -> Array:
    """Each user's first day with a kind of event or an item that hardly anyone outside the seed has, or NaN.

    One of them may define the seed while another came first, as a welcome comes before an invoice.
    """
    usual = seed.sum() / history.known().sum()
    days = []
    for rows, column in ((history.events, "kind"), (history.items, "item")):
        things = rows[column]
        width = things.max(initial=0) + 1
        is_members = seed[rows.user]
        inside = _distinct_users(rows.user[is_members], things[is_members], width)
        share = inside / np.maximum(_distinct_users(rows.user, things, width), 1)
        is_exclusive = (inside >= MIN_SEED) & (share - usual >= MIN_EXCLUSIVE_OWNERSHIP * (1 - usual))
        exclusive = rows.where(is_exclusive[things])
        days.append(exclusive.earliest(exclusive.day))
    return np.fmax(*days)
