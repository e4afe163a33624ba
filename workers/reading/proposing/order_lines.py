"""Orders joined with the files that hold their lines."""

from dataclasses import replace

import polars as pl

from workers.core.wording import counted
from workers.reading.dates import MOMENT
from workers.reading.layout import plain_name
from workers.reading.overlap import is_superseded
from workers.reading.proposing.evidence import columns_named_for
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY, WHO
from workers.reading.source import Source
from workers.reading.values import first_text, parse_ids


def with_order_lines(sources: list[Source], recipe: Recipe) -> list[Source]:
    """Join files of order lines or returns, which name the order and not the customer, to the one file of orders."""
    heads = [source for source in sources if columns_named_for(source, "order") and _names_people(source)]
    if len(heads) != 1:
        return sources
    orders = heads[0]
    others = [source for source in sources if source is not orders]
    # Files of items are joined first.
    others.sort(key=lambda source: not columns_named_for(source, "item"))
    unjoined = []
    for source in others:
        joined = _joined(orders, source) if _may_detail_orders(source, recipe) else None
        if joined:
            orders = joined
        else:
            unjoined.append(source)
    return [orders, *unjoined]


def _names_people(source: Source) -> bool:
    return any(columns_named_for(source, role) for role in WHO)


def _may_detail_orders(source: Source, recipe: Recipe) -> bool:
    """Whether a source names orders but no people, and says what was bought, paid or returned."""
    if recipe.tables.get(source.key) == IGNORE or not columns_named_for(source, "order") or _names_people(source):
        return False
    if any(columns_named_for(source, role) for role in ("item", "title", "status", "refunded", *MONEY)):
        return True
    return any(plain_name(header) in ("returned", "refunded") for header in source.headers)


def _order_ids(source: Source) -> pl.Series:
    header = columns_named_for(source, "order")[0]
    return parse_ids(source.rows[header])


def _joined(orders: Source, other: Source) -> Source | None:
    """The orders with another source's columns, or None if their numbers mostly differ or rows would multiply."""
    ours = _order_ids(orders)
    theirs = _order_ids(other)
    details = other.rows.with_columns(theirs.alias(" order")).drop(theirs.name)
    details = details.filter(~_is_downloaded_again(other, theirs))
    if not columns_named_for(other, "item"):
        details = details.unique(maintain_order=True)
    in_each_file = pl.DataFrame([ours.alias("order"), orders.part.alias("part")]).drop_nulls()
    would_multiply = details[" order"].is_duplicated().any() and in_each_file.is_duplicated().any()
    if would_multiply or theirs.is_in(ours.implode()).sum() < len(theirs) / 2:
        return None
    rows = orders.rows.with_columns(ours.alias(" order"), orders.part.alias(" part"))
    rows = rows.join(details, on=" order", how="left", maintain_order="left_right", suffix=f" ({other.key})")
    name = f"{orders.name} with {other.name}"
    notes = list(orders.notes)
    if orphans := details.height - int(details[" order"].is_in(ours.implode()).sum()):
        notes.append(f"{counted(orphans, 'line')} of {other.name} left out: no order has their number")
    return replace(orders, name=name, rows=rows.drop(" order", " part"), part=rows[" part"], notes=notes, _samples={})


def _is_downloaded_again(lines: Source, order_ids: pl.Series) -> pl.Series:
    rows = pl.select(
        part=lines.part,
        order_id=order_ids,
        item_id=first_text(lines.rows, [*columns_named_for(lines, "item"), *columns_named_for(lines, "title")]),
        user_id=pl.lit(None, pl.String),
        timestamp=pl.lit(None, MOMENT),
    )
    return is_superseded(rows, same=[])
