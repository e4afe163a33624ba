"""Add an upload's rows to those that are loaded, so that nothing counts twice and nothing is lost."""

import hashlib

import polars as pl

from workers.core.wording import counted
from workers.reading.dates import MOMENT
from workers.reading.events import purchase_sign
from workers.reading.overlap import DAY, MINUTE, with_corrected_customer
from workers.reading.payments import HALF_CENT
from workers.reading.schema import TABLES
from workers.reading.table import Table

MAX_DIGESTS = 1000
# An order number this short may well be used again on another day.
MAX_SHORT_ORDER_ID = 3
KEYS = pl.Schema({"order_id": pl.String(), "timestamp": MOMENT})
ORDER = ["order_id", "day", "user_id"]
# Such "loose" events cannot be told from earlier ones row by row.
HAS_NO_KEY = pl.col("order_id").is_null() & pl.col("timestamp").is_null()


def append_to(earlier: pl.DataFrame, table: Table, digests: list[str] | None = None) -> None:
    """Merge the `earlier` rows into `table`, and note how many rows that adds.

    `digests` are the `loose_digest` of each earlier upload, or None if they were not kept.
    """
    if earlier.is_empty():
        return
    if identifier := TABLES[table.name].one_row_per:
        table.rows = filled_in([earlier, table.rows], identifier)
    elif table.name == "events":
        kept, fresh = _split_events(earlier, table.rows, digests)
        _set_rows(table, kept, fresh)
        table.rows = _with_each_refund_once(table.rows, earlier, kept, fresh)
    else:
        _set_rows(table, earlier, _unseen_rows(earlier, table.rows))
    added = max(0, table.rows.height - earlier.height)
    table.notes.append(f"{counted(added, 'row')} added to {earlier.height:,}")


def _set_rows(table: Table, kept: pl.DataFrame, fresh: pl.DataFrame) -> None:
    if repeats := table.rows.height - fresh.height:
        table.notes.append(f"{counted(repeats, 'row')} already loaded")
    table.rows = pl.concat([kept, fresh], how="diagonal_relaxed")


def filled_in(frames: list[pl.DataFrame], identifier: tuple[str, ...]) -> pl.DataFrame:
    """One row per identifier, with the last value given in each column. A later blank erases nothing."""
    both = pl.concat(frames, how="diagonal_relaxed")
    return both.group_by(identifier).agg(pl.all().last(ignore_nulls=True))


def loose_digest(events: pl.DataFrame) -> list[str]:
    """A hash of the events with neither a time nor an order, by which the same file is recognised if it comes again.

    The list has that one hash, or is empty if there are no such events.
    """
    loose = _with_key_columns(events).filter(HAS_NO_KEY).drop(KEYS.names())
    if loose.is_empty():
        return []
    columns = sorted(loose.columns)
    text = loose.select(columns).sort(columns).write_csv()
    return [hashlib.sha256(text.encode()).hexdigest()[:20]]


def _with_key_columns(events: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([events, pl.DataFrame(schema=KEYS)], how="diagonal")


def _split_events(
    earlier: pl.DataFrame, new: pl.DataFrame, digests: list[str] | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The earlier rows that stay, and the new ones that are new."""
    old = _with_key_columns(earlier)
    arriving = _with_key_columns(new)
    old = _without_orders_of(old, arriving)
    has_order = pl.col("order_id").is_not_null()
    compared = [name for name in new.columns if name in earlier.columns and name != "order_id"]
    fresh = [
        _unseen_rows(old.filter(~has_order).select(compared), arriving.filter(has_order)),
        _unseen_rows(old.select(compared), arriving.filter(~has_order & ~HAS_NO_KEY)),
    ]
    loose = arriving.filter(HAS_NO_KEY)
    if digests is None:
        is_loaded = _unseen_rows(old.select(compared), loose).is_empty()
    else:
        is_loaded = not set(loose_digest(new)).isdisjoint(digests)
    if not is_loaded:
        fresh.append(loose)
    return old.select(earlier.columns), pl.concat(fresh).select(new.columns)


def _without_orders_of(old: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    """`old` without the orders that arrive again.

    The new copy wins, since an order may have been edited or refunded.
    """
    if not old["order_id"].count() or not arriving["order_id"].count():
        return old
    loaded = _orders(old)
    again = _orders(arriving)
    # A refund that was loaded alone stays until its order comes with one.
    replaced = _orders_in_both(loaded, again.filter("has_sale")).filter(pl.col("has_sale") | pl.col("has_refund_right"))
    replaced = pl.concat([replaced.select(ORDER), _redated_orders(loaded, again)])
    kept = old.with_columns(DAY).join(replaced, on=ORDER, how="anti", nulls_equal=True)
    return _without_refunds_of(kept, arriving.with_columns(DAY)).select(old.columns)


def _is_refund(events: pl.DataFrame) -> pl.Expr:
    return purchase_sign(events.columns).eq_missing(-1)


def _orders(events: pl.DataFrame) -> pl.DataFrame:
    """One row per order: its first time, its sales' total, and whether it has a sale or a refund."""
    value = pl.col("value") if "value" in events.columns else pl.lit(0.0)
    lines = events.drop_nulls("order_id").with_columns(DAY, value=value, is_refund=_is_refund(events))
    is_sale = ~pl.col("is_refund")
    return lines.group_by(ORDER).agg(
        pl.min("timestamp"), (pl.col("value") * is_sale).sum(), has_sale=is_sale.any(), has_refund=pl.any("is_refund")
    )


def _orders_in_both(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Each earlier order that is among the new ones, with the new one's columns suffixed `_right`."""
    same = old.join(new, on=ORDER, nulls_equal=True)
    old, new = (orders.join(same, on=ORDER, how="anti", nulls_equal=True) for orders in (old, new))
    pairs = old.join(new, on=["order_id", "day"], nulls_equal=True)
    return pl.concat([same, with_corrected_customer(pairs, confirmed=same.height).select(same.columns)])


def _without_refunds_of(old: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    """`old` without the refunds that arrive again.

    They match by order and minute, or by order, day, customer and amount.
    """
    refunds = arriving.filter(_is_refund(arriving)).drop_nulls("order_id")
    if refunds.is_empty():
        return old
    old = old.with_row_index("row")
    loaded = old.filter(_is_refund(old))
    keys = [[pl.col("order_id"), MINUTE]]
    if "value" in old.columns and "value" in arriving.columns:
        keys.append([*map(pl.col, ORDER), pl.col("value").abs()])
    again = pl.concat(loaded.join(refunds, on=key, how="semi", nulls_equal=True) for key in keys)
    return old.join(again, on="row", how="anti")


def _refund_totals(events: pl.DataFrame) -> pl.DataFrame:
    refunds = events.filter(_is_refund(events)).drop_nulls("order_id")
    return refunds.group_by("order_id", "user_id").agg(pl.col("value").abs().sum().round(2))


def _with_each_refund_once(
    events: pl.DataFrame, earlier: pl.DataFrame, kept: pl.DataFrame, fresh: pl.DataFrame
) -> pl.DataFrame:
    """The events without refunds that are counted twice.

    One upload may imply a refund by its order's status, and another list it as a row. The implied one is then reduced
    or dropped.
    """
    if not all({"order_id", "timestamp", "value"} <= set(rows.columns) for rows in (kept, fresh)):
        return events
    order = ["order_id", "user_id"]
    in_both = _refund_totals(kept).join(_refund_totals(fresh), on=order, how="semi")
    if in_both.is_empty():
        return events
    changed = _refund_totals(events).join(_refund_totals(earlier), on=[*order, "value"], how="anti")
    lines = events.with_row_index("row").join(changed.join(in_both, on=order, how="semi"), on=order, how="semi")
    lines = lines.with_columns(purchase_sign(events.columns))
    is_sale = pl.col("sign") == 1
    is_refund = pl.col("sign") == -1
    # A refund that was read from a status has the time of its purchase.
    is_implied = is_refund & (pl.col("timestamp") == pl.col("timestamp").filter(is_sale).min().over(order))
    lines = lines.with_columns(is_implied=is_implied.fill_null(False))

    def total(which: pl.Expr) -> pl.Expr:
        return pl.col("value").abs().filter(which).sum().over(order)

    implied = total(pl.col("is_implied"))
    explicit = total(is_refund & ~pl.col("is_implied"))
    refundable = (total(is_sale) - explicit).clip(0)
    is_the_same_refund = (implied - explicit).abs() < HALF_CENT
    still_implied = pl.when(is_the_same_refund).then(0).otherwise(pl.min_horizontal(implied, refundable))
    reduced = lines.with_columns((pl.col("value") * still_implied / implied).round(6)).filter("is_implied")
    reduced = reduced.filter(pl.col("value").is_finite())
    values = events["value"].clone().scatter(reduced["row"], reduced["value"])
    gone = reduced.filter(pl.col("value").abs() < HALF_CENT)["row"]
    return events.with_columns(values).filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(gone.implode()))


def _redated_orders(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Earlier orders that arrive again with another day, as when a time loses its zone.

    None are returned if order numbers are reused, as on a till, since those are then different orders.
    """
    sales = pl.concat([old, new]).filter("has_sale")
    per_number = sales.group_by("order_id").agg(pl.n_unique("day"), pl.n_unique("user_id"))
    reuses_numbers = per_number.select(((pl.col("day") > 1) & (pl.col("user_id") > 1)).any()).item()
    pairs = old.filter("has_sale").join(new.filter("has_sale"), on=["order_id", "user_id"])
    is_near = ((pl.col("day") - pl.col("day_right")).abs() <= pl.duration(days=1)).fill_null(True)
    on_both_days = pairs.join(old, left_on=["order_id", "day_right"], right_on=["order_id", "day"], how="semi")[
        "order_id"
    ]
    moved = pairs.filter(
        is_near | (pl.col("order_id").str.len_chars() > MAX_SHORT_ORDER_ID),
        ~pl.col("order_id").is_in(on_both_days.implode()),
    )
    return (moved.clear() if reuses_numbers else moved).select(ORDER)


def _unseen_rows(earlier: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that are not in `earlier`. Equal rows count separately: of three against an earlier two, one is new."""
    if earlier.is_empty() or rows.is_empty():
        return rows
    shared = [name for name in rows.columns if name in earlier.columns]
    keys = [pl.col(name) for name in shared]
    if "timestamp" in shared and any(not frame["timestamp"].dt.second().max() for frame in (earlier, rows)):
        # A spreadsheet has dropped the seconds.
        keys[shared.index("timestamp")] = pl.col("timestamp").dt.truncate("1m")

    def numbered(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(keys).with_columns(occurrence=pl.int_range(pl.len()).over(shared))

    places = numbered(rows).with_row_index(" place")
    unseen = places.join(numbered(earlier), on=[*shared, "occurrence"], how="anti", nulls_equal=True)
    return rows[unseen[" place"].sort()]
