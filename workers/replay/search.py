"""Find the definition behind an uploaded list: the few timed conditions that pick out its members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from workers.core.matrices import Array, holders, spaced, tally
from workers.history.daily import Daily
from workers.history.definition import OF_ITEMS, Condition, Definition, Measure, Quantity
from workers.history.history import History
from workers.reading.events import PURCHASES
from workers.reading.layout import counted
from workers.reading.limits import MIN_SEED

# A definition covers this much of the seed, and the seed is this much of those who meet it, beyond its usual share.
COVERS = 0.9
OWNS = 0.6
MAX_CONDITIONS = 3
MAX_KINDS = 12
SAMPLED_MEMBERS = 1500
SAMPLED_OTHERS = 6000
# A list is drawn on another day than the data, so these shares of its members may fall short of a threshold.
STRAYS = (0, 0.02, 0.05, 0.09)
# What a window, and a further condition, must add to the F1 score.
WINDOW_GAIN = 0.003
CONDITION_GAIN = 0.03
USUAL_WINDOWS = (7, 14, 30, 60, 90, 180, 365, 730)
# A random seed would hold all of an item's users less often than this.
CHANCE = 1e-5
# The seed's share of those who have something that only comes with joining it.
EXCLUSIVE = 0.75


@dataclass(frozen=True)
class Candidate:
    condition: Condition
    # For each user of the sample, whether they meet it and the conditions before it.
    met: Array
    score: float


@dataclass(frozen=True)
class Sample:
    """The seed's members come first. Each of the others stands for `others_weight` members' worth of users."""

    history: History
    members: int
    others_weight: float

    @classmethod
    def draw(cls, history: History, seed: Array, others: Array) -> "Sample":
        members = spaced(np.flatnonzero(seed), SAMPLED_MEMBERS)
        compared = spaced(np.flatnonzero(others), SAMPLED_OTHERS)
        weight = (others.sum() / len(compared)) / (seed.sum() / len(members))
        return cls(history.of(np.concatenate([members, compared])), len(members), weight)

    def score(self, met: Array) -> Array:
        """F1 over the last axis, and nothing for what covers too little of the seed."""
        inside = np.count_nonzero(met[..., : self.members], axis=-1)
        outside = np.count_nonzero(met[..., self.members :], axis=-1) * self.others_weight
        return np.where(inside >= COVERS * self.members, 2 * inside / (inside + outside + self.members), 0)


def find_definition(history: History, seed: Array, others: Array) -> Definition | None:
    """`seed` and `others` say who is compared."""
    known = history.known()
    if np.count_nonzero(seed & known) < max(MIN_SEED, COVERS * seed.sum()) or not (others & known).any():
        return None
    sample = Sample.draw(history, seed, others)
    rows = {quantity: quantity.rows(sample.history) for quantity in _quantities(sample)}
    chosen: list[Candidate] = []
    met = sample.history.known()
    for _ in range(MAX_CONDITIONS):
        reached = float(sample.score(met))
        windows = _windows(history.period.days)
        rough = [_best(sample, quantity, rows[quantity], windows, met) for quantity in rows]
        near_best = [one for one in rough if one.score >= 0.9 * max(other.score for other in rough)]
        exact = [_with_exact_window(sample, one, rows[one.condition.quantity], met) for one in near_best]
        best = max(exact, key=_preference)
        if 1 - best.score >= 0.95 * (1 - reached) or (chosen and best.score < reached + CONDITION_GAIN):
            break
        chosen.append(best)
        met = best.met
        if best.score > 1 - CONDITION_GAIN:
            break
    if not chosen or not _picks_out(met[: sample.members], met[sample.members :], sample.others_weight):
        return None
    definition = Definition(tuple(candidate.condition for candidate in _needed(sample, chosen, rows)))
    # A sample says little about a seed that is a tiny share of everyone.
    met = definition.met(history)
    return definition if _picks_out(met[seed], met[others & known], 1) else None


def _picks_out(members_met: Array, others_met: Array, others_weight: float) -> bool:
    usual = len(members_met) / (len(members_met) + len(others_met) * others_weight)
    share = members_met.sum() / max(1, members_met.sum() + others_met.sum() * others_weight)
    return bool(members_met.mean() >= COVERS - 0.02 and (share - usual) / (1 - usual) >= OWNS)


def _preference(candidate: Candidate) -> float:
    return round(candidate.score - WINDOW_GAIN * bool(candidate.condition.days), 3)


def _needed(sample: Sample, chosen: list[Candidate], rows: dict[Quantity, Daily]) -> list[Candidate]:
    """Without a first condition that only stood in for the later ones."""
    met = sample.history.known()
    for candidate in chosen[1:]:
        daily = rows[candidate.condition.quantity]
        met &= candidate.condition.holds(daily.total(daily["amount"], candidate.condition.days))
    return chosen[1:] if chosen[1:] and sample.score(met) > chosen[-1].score - CONDITION_GAIN else chosen


def _windows(longest: int) -> list[int]:
    steps = np.geomspace(1, max(1, longest), 16).round().astype(int).tolist()
    return sorted(days for days in {*steps, *USUAL_WINDOWS} if days < longest)


def _with_exact_window(sample: Sample, rough: Candidate, rows: Daily, met: Array) -> Candidate:
    """Two rounds of ever closer windows around the best one so far."""
    best = rough
    for reach in (0.5, 0.04):
        if days := best.condition.days:
            near = np.unique(np.linspace(days * (1 - reach), days * (1 + reach), 25).round().clip(1).astype(int))
            closer = _best(sample, best.condition.quantity, rows, near.tolist(), met)
            best = closer if closer.score > best.score else best
    return best


def _best(sample: Sample, quantity: Quantity, rows: Daily, windows: Sequence[int], met: Array) -> Candidate:
    """The best threshold and window for one quantity, among those who have `met` the conditions so far."""
    band = np.searchsorted(windows, rows.day, "right")
    by_band = np.bincount(band * rows.users + rows.user, rows["amount"], (len(windows) + 1) * rows.users)
    totals = by_band.reshape(-1, rows.users).cumsum(axis=0)  # (windows and then all time, users)
    ordered = np.sort(totals[:, : sample.members], axis=1)
    candidates = []
    for at_most in (False, True):
        strays = [int(share * sample.members) for share in STRAYS]
        thresholds = (ordered[:, ::-1] if at_most else ordered)[:, strays, None]  # (windows, strays, 1)
        holds = totals[:, None] <= thresholds if at_most else totals[:, None] >= thresholds
        scores = sample.score(holds & met)
        for windows_tried in (slice(-1, None), slice(None)):
            tried = np.arange(len(scores))[windows_tried]
            window, stray = np.unravel_index(scores[tried].argmax(), (len(tried), len(strays)))
            window = tried[window]
            days = windows[window] if window < len(windows) else None
            condition = Condition(quantity, float(thresholds[window, stray, 0]), days, at_most)
            candidates.append(Candidate(condition, holds[window, stray] & met, float(scores[window, stray])))
    return max(candidates, key=_preference)


def _quantities(sample: Sample) -> Iterator[Quantity]:
    """The plainest first, since the first of equals wins."""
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
    held = _holders(history.events.user[members_rows], history.events["kind"][members_rows], len(history.kinds))
    common = [kind for kind in kinds if held[history.kinds.index(kind)] >= COVERS * sample.members]
    for kind in dict.fromkeys([*common[:MAX_KINDS], *kinds[:3]]):
        yield Quantity("events", (kind,), kind.replace("_", " "))
    for measure in OF_ITEMS if kinds else OF_ITEMS[:1]:
        yield from _item_sets(sample, measure)


def _item_sets(sample: Sample, measure: Measure) -> Iterator[Quantity]:
    """Items and categories that nearly all of the seed has, and the set of items that hardly anyone else has."""
    catalogue = sample.history.catalogue.with_columns(title=pl.coalesce("title", "item_id"))
    rows = sample.history.items
    rows = rows.where(rows["bought"]) if measure == "bought" else rows
    is_member = rows.user < sample.members

    def counts(group_of_item: Array) -> tuple[Array, Array]:
        groups = group_of_item[rows["item"]]
        width = group_of_item.max(initial=0) + 1
        inside = _holders(rows.user[is_member], groups[is_member], width)
        return inside, _holders(rows.user[~is_member], groups[~is_member], width) * sample.others_weight

    def telling(inside: Array, outside: Array) -> list[int]:
        common = np.flatnonzero(inside >= COVERS * sample.members)
        return common[np.argsort(outside[common], kind="stable")[:3]].tolist()

    inside, outside = counts(np.arange(catalogue.height))
    for item in telling(inside, outside):
        yield Quantity(measure, (catalogue["item_id"][item],), catalogue["title"][item])
    category = catalogue["category"].rank("dense").fill_null(0).to_numpy()
    for number in filter(None, telling(*counts(category))):
        items = catalogue.filter(category == number)
        yield Quantity(measure, tuple(items["item_id"]), f"something from {items['category'][0]}")
    usual = sample.members / (sample.members + (rows.users - sample.members) * sample.others_weight)
    exclusive = np.flatnonzero((outside <= 0.1 * inside) & (inside >= 3) & (usual**inside < CHANCE))
    if len(exclusive) > 1:
        commonest = catalogue["title"][int(exclusive[inside[exclusive].argmax()])]
        title = f"{commonest} or one of {counted(len(exclusive) - 1, 'other item')}"
        yield Quantity(measure, tuple(catalogue["item_id"].gather(exclusive)), title)


def _holders(users: Array, things: Array, width: int) -> Array:
    return holders(tally(users, things, 1, (users.max(initial=0) + 1, width)))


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
        inside = _holders(rows.user[is_members], things[is_members], width)
        share = inside / np.maximum(_holders(rows.user, things, width), 1)
        is_exclusive = (inside >= MIN_SEED) & (share - usual >= EXCLUSIVE * (1 - usual))
        exclusive = rows.where(is_exclusive[things])
        days.append(exclusive.earliest(exclusive.day))
    return np.fmax(*days)
