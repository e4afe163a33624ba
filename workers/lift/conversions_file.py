"""An uploaded file of who converted, as events of the universe's users, or as a question about how to read it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.wording import counted
from workers.lift.orders import net_orders
from workers.reading.cells import Sheet, read_sheets
from workers.reading.currencies import own_currency
from workers.reading.events import PURCHASES
from workers.reading.limits import SEED
from workers.reading.orders import read_lines
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.conversions import propose_conversions
from workers.reading.question import describe, load_samples, read_as, save_samples
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE
from workers.reading.source import Source
from workers.reading.sources import read_upload
from workers.reading.table import Table
from workers.reading.values import Ambiguous, as_text
from workers.seeds.matching import Match, match_one_of, match_sheet, refuse_if_nobody
from workers.seeds.people import UserIndex

ROLE_OF_KIND = {"user id": "customer", "SHA-256 hash": "customer", "e-mail": "email", "phone": "phone"}


@dataclass(frozen=True)
class Conversions:
    # A `key` and an `event`, and any of `timestamp`, `order_id` and `value`.
    events: pl.DataFrame
    receipt: Summary


class UnclearFile(Exception):
    """Raised where a person must say how the file is to be read. `question` is what to ask them."""

    def __init__(self, question: Summary) -> None:
        self.question = question


def read_conversions(out: Path, file: Path, identity: Path, recipe: Recipe, always_ask: bool = False) -> Conversions:
    """Read a file of who converted.

    If that needs a person's answer, save its first rows in `out/samples` and raise UnclearFile.
    """
    users = UserIndex(identity)
    sheets = read_sheets(file, SEED)
    match = match_one_of(sheets, users)
    refuse_if_nobody(file.name, match)
    receipt = {"rows": match.summary["rows"], "unmatched": match.summary["unmatched"]}
    if match.is_bare:
        return Conversions(match.people.select("key", event=pl.lit("purchase")), receipt)

    with tempfile.TemporaryDirectory() as scratch:
        sources = read_upload(file, Path(scratch), may_query=False, parsed={file.name: sheets}).sources
    source = next((one for one in sources if one.name == match.sheet), sources[0])
    people = _columns_of_people(match, source)
    ids = [header for header, role in people.items() if role == "customer"]
    if len(ids) > 1:
        source = _with_ids_in_one_column(source, ids, users)
        people |= dict.fromkeys(ids[1:], IGNORE)
    proposal = propose_conversions(source, recipe, people)
    doubts = []
    try:
        if not proposal.doubts and not always_ask:
            return _read(proposal, users, receipt)
    except Ambiguous as error:
        doubts = [Doubt(str(error), "", about=error.option)]
    save_samples(out / "samples", [source])
    raise UnclearFile({**describe([proposal], doubts), "people": people})


def _columns_of_people(match: Match, source: Source) -> dict[str, str]:
    """By header, the role of each column that was found to name users."""
    roles: dict[str, str] = {}
    for column, kind in match.columns:
        header = column.header if column.header in source.headers else source.headers[column.position]
        roles[header] = ROLE_OF_KIND[kind]
    return roles


def _with_ids_in_one_column(source: Source, headers: list[str], people: UserIndex) -> Source:
    """Only one column is read as the id, and a file may have hashed e-mails beside hashed phones.

    The first of them takes each row's first value that names a user.
    """
    columns = [as_text(source.rows[header]) for header in headers]
    matched = []
    for cells in columns:
        found = match_sheet(Sheet(source.name, cells.to_frame("user_id"), named=True), people).found
        names_a_user = pl.int_range(len(cells)).is_in(found["row"].implode())
        matched.append(pl.when(names_a_user).then(cells))
    rows = source.rows.with_columns(pl.coalesce(*matched, *columns).alias(headers[0]))
    return replace(source, rows=rows, _samples={})


def _read(proposal: Proposal, users: UserIndex, receipt: Summary) -> Conversions:
    """Read the rows as events, and give each the `key` of the user whom it names."""
    tables, people = read_lines(proposal)
    table = tables[0]
    _drop_empty_rows(table, proposal)
    contacts = people.contacts.select("user_id", pl.col("^(email|phone)$")).unique(maintain_order=True)
    listed = contacts if proposal.column("customer") else contacts.drop("user_id")
    found = match_sheet(Sheet(table.file, listed, named=True), users).found
    # A household's phone names several people, and one order must not count for each.
    keys = found.select("key", user_id=contacts["user_id"].gather(found["row"])).sort("key")
    keys = keys.unique("user_id", keep="first")
    return Conversions(
        table.rows.join(keys, on="user_id").drop("user_id"),
        {
            **receipt,
            **_totals(table.rows),
            "currency": (proposal.recipe.currency or own_currency([proposal])).upper() or None,
            # The result outlasts a forget, and people name files after people.
            "read_as": [{**read_as(proposal), "file": ""}],
            "notes": table.notes,
        },
    )


def _drop_empty_rows(table: Table, proposal: Proposal) -> None:
    """Drop rows with no order, product or amount.

    A list of everyone, joined to their orders, has such a row for each person who bought nothing.
    """
    if any(map(proposal.column, ("time", "status", "event"))):
        return
    kept = table.rows.filter(pl.any_horizontal(pl.col("^(item_id|order_id|value)$").is_not_null()))
    if 0 < kept.height < table.rows.height:
        table.notes.append(f"{counted(table.rows.height - kept.height, 'line')} left out: no order, product or amount")
        table.rows = kept


def _totals(events: pl.DataFrame) -> Summary:
    """The receipt's totals for the whole file, including rows that match no user."""
    orders = net_orders(events.rename({"user_id": "key"}), PURCHASES)
    kept = orders.filter("stands")
    days = kept["day"].drop_nulls().sort().cast(pl.String)
    return {
        "people": kept["key"].n_unique(),
        "orders": kept.height,
        "unpaid": int((events["event"] == "unpaid").sum()),
        "revenue": round(kept["value"].sum(), 2) if "value" in kept.columns else None,
        "first": days.first(),
        "last": days.last(),
    }


def preview(samples: Path, recipe: dict[str, Any], people: dict[str, str]) -> Summary:
    """The question as these answers leave it, with the `receipt` that the sampled rows would get, or an `error`."""
    proposal = propose_conversions(load_samples(samples)[0], Recipe.parse(recipe), people)
    question = {**describe([proposal]), "is_whole": read_manifest(samples)["is_whole"]}
    if not proposal.names_people:
        return question
    try:
        tables, _ = read_lines(proposal)
    except BadInput as error:
        return {**question, "error": str(error)}
    table = tables[0]
    _drop_empty_rows(table, proposal)
    return {**question, "receipt": _totals(table.rows)}
