"""Orders joined with the files that hold their lines."""

from dataclasses import replace

import polars as pl

from workers.reading.dates import MOMENT
from workers.reading.layout import counted, plain_name
from workers.reading.overlap import is_superseded
from workers.reading.proposing.evidence import named
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY, WHO
from workers.reading.source import Source
from workers.reading.values import first_text, parse_ids


def with_order_lines(sources: list[Source], recipe: Recipe) -> list[Source]:
    """A database keeps an order's lines, or its return, in a table that names the order and not the customer."""

    def names_people(source: Source) -> bool:
        return any(named(source, role) for role in WHO)

    heads = [source for source in sources if named(source, "order") and names_people(source)]
    if len(heads) != 1:
        return sources
    orders = heads[0]
    rest = []
    for source in sorted((one for one in sources if one is not heads[0]), key=lambda one: not named(one, "item")):
        tells = any(named(source, role) for role in ("item", "title", "status", "refunded", *MONEY))
        tells |= any(plain_name(header) in ("returned", "refunded") for header in source.headers)
        is_free = recipe.tables.get(source.key) != IGNORE
        joined = (
            _joined(orders, source)
            if tells and is_free and named(source, "order") and not names_people(source)
            else None
        )
        orders = joined or orders
        rest += [] if joined else [source]
    return [orders, *rest]


def _joined(orders: Source, other: Source) -> Source | None:
    ours, theirs = (parse_ids(source.rows[named(source, "order")[0]]) for source in (orders, other))
    details = other.rows.with_columns(theirs.alias(" order")).drop(theirs.name)
    details = details.filter(~_is_downloaded_again(other, theirs))
    details = details.unique(maintain_order=True) if not named(other, "item") else details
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
        item_id=first_text(lines.rows, [*named(lines, "item"), *named(lines, "title")]),
        user_id=pl.lit(None, pl.String),
        timestamp=pl.lit(None, MOMENT),
    )
    return is_superseded(rows, same=[])
