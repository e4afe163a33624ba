"""The functions of this package's stages."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.core.wording import counted, format_date
from workers.exports.members import PREVIEW, contactable, read_keys, write_left_out, write_ranking
from workers.exports.worth import copy_worth
from workers.seeds.stages import PeopleResult
from workers.segments.customers import Customers
from workers.segments.evaluate import Evaluation, Lists
from workers.segments.figures import column_name
from workers.segments.overview.overview import Overview
from workers.segments.purchases import Purchases
from workers.segments.rule import Bought, BoughtFrom, Compare, InAudience, SegmentRule, criteria_of, parse_rule
from workers.segments.stages import (
    FIND_SEGMENT,
    LIST_SEGMENT,
    SUM_UP_CUSTOMERS,
    ListSegmentInput,
    SegmentInput,
    SegmentResult,
    SumUpInput,
    SumUpResult,
)
from workers.segments.vocabulary import items_named
from workers.universe.period import period_of_version

# More than a page shows, since some of the first may opt out later.
EXPLAINED = 10 * PREVIEW
# For each figure, the inputs of the activity encoder that say the same.
ACTIVITY_INPUTS = {
    "spend": ["total value"],
    "average_order": ["total value"],
    "orders": ["events", "active days"],
    "days_since_order": ["days since last event"],
    "days_since_first_order": ["days since first event"],
    "first_order_date": ["days since first event"],
}


@SUM_UP_CUSTOMERS.implement
def sum_up_customers(out: Path, given: SumUpInput) -> SumUpResult:
    records = given.records
    Purchases.of(records["events"], period_of_version(records.version)).save(out)
    Overview.of(Customers(records, given.identity, summed_up=out)).save(out, given.identity)
    return {"policy_digest": records.policy.digest()}


@FIND_SEGMENT.implement
def find_segment(out: Path, given: SegmentInput) -> PeopleResult:
    evaluation = _evaluation(given)
    rule = parse_rule(given.rule)
    users = evaluation.users_of(rule)
    _refuse_too_few(int(evaluation.of(rule).sum()), given.at_least)
    users.write_parquet(out / "people.parquet")
    schema = dict.fromkeys(("block", "field"), pl.String)
    inputs = list(_inputs_read(evaluation, rule, seen=set()))
    reads = pl.DataFrame(inputs, schema, orient="row").unique(maintain_order=True)
    reads.with_columns(value=pl.lit(None, pl.String)).write_parquet(out / "reads.parquet")
    return {"rows": users.height, "matched": users.height, "unmatched": 0, "columns": [], "rule": given.title}


@LIST_SEGMENT.implement
def list_segment(out: Path, given: ListSegmentInput) -> SegmentResult:
    """Write the files that every audience has. Its people are in order of what they have spent."""
    segment = given.segment
    evaluation = _evaluation(segment)
    customers = evaluation.customers
    users = evaluation.users_of(parse_rule(segment.rule))
    count = contactable(users, segment.identity).height
    _refuse_too_few(count, segment.at_least)
    if count < given.smallest_listed:
        users = users.clear()

    persons = customers.persons.of(users["key"])
    spend = customers.spend()[persons] if customers.has_amounts else np.zeros(users.height)
    order = np.argsort(-spend, kind="stable")
    keys = users["key"].to_numpy()[order]
    write_ranking(out, keys, spend[order].round(2))
    write_left_out(out, users.clear())
    report = _report(_reasons(customers, keys[:EXPLAINED]))
    (out / "report.json").write_text(json.dumps(report, allow_nan=False))
    return {
        "verdict": report["verdict"],
        "ranked": len(keys),
        "excluded": 0,
        "exclude_match": None,
        "worth": copy_worth(out, segment.history, keys),
    }


def _evaluation(given: SegmentInput) -> Evaluation:
    lists = Lists(
        seeds={number: read_keys([file])["key"] for number, file in given.seeds.items()},
        audiences={number: read_keys([file])["key"] for number, file in given.audiences.items()},
        segments={number: parse_rule(rule) for number, rule in given.segments.items()},
    )
    return Evaluation(Customers(given.records, given.identity, given.summed_up, given.history), lists)


def _refuse_too_few(count: int, at_least: int) -> None:
    if count < at_least:
        raise BadInput(f"Fewer than {at_least} people meet this rule, which is too few to list. Loosen a condition.")


def _inputs_read(evaluation: Evaluation, rule: SegmentRule, seen: set[int]) -> Iterator[tuple[str, str]]:
    """The block and field of each input that the rule reads. In a seed they only define it, so they are set aside."""
    for criterion in criteria_of(rule):
        match criterion:
            case Compare() if evaluation.figure_of(criterion):
                yield from (("activity", name) for name in ACTIVITY_INPUTS.get(criterion.field, ()))
            case Compare():
                yield "profile", column_name(criterion.field)
            case Bought(item):
                yield from (("behaviour", one) for one in items_named(evaluation.records, str(item)))
            case BoughtFrom(category):
                yield from (("behaviour", one) for one in evaluation.items_of(category))
            case InAudience(number) if number in evaluation.lists.segments and number not in seen:
                seen.add(number)  # Or segments that each name the next twice would take exponential time.
                yield from _inputs_read(evaluation, evaluation.lists.segments[number], seen)


def _reasons(customers: Customers, keys: np.ndarray) -> dict[int, list[str]]:
    """For each of these users, a phrase on their orders."""
    if not customers.has_order_dates:
        return {}
    persons = customers.persons.of(keys)
    orders = customers.orders()[persons]
    days_since = customers.days_since_order()[persons]
    reasons = {}
    for key, count, days in zip(keys.tolist(), orders, days_since, strict=True):
        if not np.isnan(days):
            last = customers.period().date_at(int(days))
            reasons[key] = [f"{counted(int(count), 'order')}, the last on {format_date(last)}"]
    return reasons


def _report(reasons: dict[int, list[str]]) -> Summary:
    """With every field that an audience's report has. A rule predicts nothing, so most are empty."""
    return {
        "verdict": "segment",
        "explanation": "These people meet the rule. Those who have spent most come first.",
        "advice": [],
        "held_out": 0,
        "recall_at": {},
        "curve": [],
        "scorers": {},
        "forecast": None,
        "give_aways": [],
        "contributions": [],
        "traits": [],
        "groups": [],
        "reasons": reasons,
    }
