"""Add an upload's rows to those that are loaded, so that nothing counts twice and nothing is lost."""

import hashlib

import polars as pl

from workers.reading.dates import MOMENT
from workers.reading.events import purchase_sign
from workers.reading.layout import counted
from workers.reading.overlap import DAY, MINUTE, with_corrected_customer
from workers.reading.payments import CENT
from workers.reading.schema import TABLES
from workers.reading.table import Table

MAX_DIGESTS = 1000
KEYS = pl.Schema({"order_id": pl.String(), "timestamp": MOMENT})
ORDER = ["order_id", "day", "user_id"]
IS_LOOSE = pl.col("order_id").is_null() & pl.col("timestamp").is_null()


def append_to(earlier: pl.DataFrame, table: Table, digests: list[str] | None = None) -> None:
    """`digests` are those of the earlier uploads' loose events, or None if they were not kept."""
    if earlier.is_empty():
        return
    if identifier := TABLES[table.name].one_row_per:
        table.rows = filled_in([earlier, table.rows], identifier)
    else:
        kept, fresh = (
            _events(earlier, table.rows, digests) if table.name == "events" else (earlier, _new(earlier, table.rows))
        )
        if repeats := table.rows.height - fresh.height:
            table.notes.append(f"{counted(repeats, 'row')} already loaded")
        table.rows = pl.concat([kept, fresh], how="diagonal_relaxed")
        if table.name == "events":
            table.rows = _with_each_refund_once(table.rows, earlier, kept, fresh)
    table.notes.append(f"{counted(max(0, table.rows.height - earlier.height), 'row')} added to {earlier.height:,}")


def filled_in(frames: list[pl.DataFrame], identifier: tuple[str, ...]) -> pl.DataFrame:
    """Newer rows fill in and correct, but know too little to blank anything."""
    both = pl.concat(frames, how="diagonal_relaxed")
    return both.group_by(identifier).agg(pl.all().last(ignore_nulls=True))


def loose_digest(events: pl.DataFrame) -> list[str]:
    """Of the events with neither a time nor an order, if any. Only by this can their file be known again."""
    loose = _with_keys(events).filter(IS_LOOSE).drop(KEYS.names())
    loose = loose.select(sorted(loose.columns))
    return [hashlib.sha256(loose.sort(loose.columns).write_csv().encode()).hexdigest()[:20]] if loose.height else []


def _with_keys(events: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([events, pl.DataFrame(schema=KEYS)], how="diagonal")


def _events(earlier: pl.DataFrame, new: pl.DataFrame, digests: list[str] | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The earlier rows that stay, and the new ones that are new."""
    old = _with_keys(earlier)
    arriving = _with_keys(new)
    old = _without_orders_of(old, arriving)
    has_order = pl.col("order_id").is_not_null()
    compared = [name for name in new.columns if name in earlier.columns and name != "order_id"]
    fresh = [
        _new(old.filter(~has_order).select(compared), arriving.filter(has_order)),
        _new(old.select(compared), arriving.filter(~has_order & ~IS_LOOSE)),
    ]
    loose = arriving.filter(IS_LOOSE)
    if digests is None:
        is_loaded = _new(old.select(compared), loose).is_empty()
    else:
        is_loaded = not set(loose_digest(new)).isdisjoint(digests)
    fresh += [] if is_loaded else [loose]
    return old.select(earlier.columns), pl.concat(fresh).select(new.columns)


def _without_orders_of(old: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    """An order that is exported again may have been edited or refunded since, or have another customer's name on it."""
    if not old["order_id"].count() or not arriving["order_id"].count():
        return old
    loaded = _orders(old)
    again = _orders(arriving)
    # A refund that was loaded alone stays until its order comes with one.
    replaced = _found_again(loaded, again.filter("has_sale")).filter(pl.col("has_sale") | pl.col("has_refund_right"))
    replaced = pl.concat([replaced.select(ORDER), _moved(loaded, again)])
    kept = old.with_columns(DAY).join(replaced, on=ORDER, how="anti", nulls_equal=True)
    return _without_refunds_of(kept, arriving.with_columns(DAY)).select(old.columns)


def _is_refund(events: pl.DataFrame) -> pl.Expr:
    return purchase_sign(events.columns).eq_missing(-1)


def _orders(events: pl.DataFrame) -> pl.DataFrame:
    value = pl.col("value") if "value" in events.columns else pl.lit(0.0)
    lines = events.drop_nulls("order_id").with_columns(DAY, value=value, is_refund=_is_refund(events))
    is_sale = ~pl.col("is_refund")
    return lines.group_by(ORDER).agg(
        pl.min("timestamp"), (pl.col("value") * is_sale).sum(), has_sale=is_sale.any(), has_refund=pl.any("is_refund")
    )


def _found_again(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Each earlier order that is among the new ones, beside its new self."""
    same = old.join(new, on=ORDER, nulls_equal=True)
    old, new = (orders.join(same, on=ORDER, how="anti", nulls_equal=True) for orders in (old, new))
    pairs = old.join(new, on=["order_id", "day"], nulls_equal=True)
    return pl.concat([same, with_corrected_customer(pairs, confirmed=same.height).select(same.columns)])


def _without_refunds_of(old: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    """A refund that comes alone replaces only one of that day with its time, or with its customer and amount."""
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
    """One upload may show a refund in its order's status, and another as a row. The first then gives way."""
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
    own_rows = total(is_refund & ~pl.col("is_implied"))
    room = (total(is_sale) - own_rows).clip(0)
    left = pl.when((implied - own_rows).abs() < CENT).then(0).otherwise(pl.min_horizontal(implied, room))
    reduced = lines.with_columns((pl.col("value") * left / implied).round(6)).filter("is_implied")
    reduced = reduced.filter(pl.col("value").is_finite())
    values = events["value"].clone().scatter(reduced["row"], reduced["value"])
    gone = reduced.filter(pl.col("value").abs() < CENT)["row"]
    return events.with_columns(values).filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(gone.implode()))


def _moved(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Earlier orders that now have another day, as when a time loses its zone. On a till, those are other orders."""
    sales = pl.concat([old, new]).filter("has_sale")
    of_number = sales.group_by("order_id").agg(pl.n_unique("day"), pl.n_unique("user_id"))
    reuses_numbers = of_number.select(((pl.col("day") > 1) & (pl.col("user_id") > 1)).any()).item()
    pairs = old.filter("has_sale").join(new.filter("has_sale"), on=["order_id", "user_id"])
    is_near = ((pl.col("day") - pl.col("day_right")).abs() <= pl.duration(days=1)).fill_null(True)
    had_both = pairs.join(old, left_on=["order_id", "day_right"], right_on=["order_id", "day"], how="semi")["order_id"]
    moved = pairs.filter(
        is_near | (pl.col("order_id").str.len_chars() > 3), ~pl.col("order_id").is_in(had_both.implode())
    )
    return (moved.clear() if reuses_numbers else moved).select(ORDER)


def _new(earlier: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Two equal rows in one file are two events, so each row is matched with its first, second… twin."""
    if earlier.is_empty() or rows.is_empty():
        return rows
    shared = [name for name in rows.columns if name in earlier.columns]
    keys = [pl.col(name) for name in shared]
    if "timestamp" in shared and any(not frame["timestamp"].dt.second().max() for frame in (earlier, rows)):
        # A spreadsheet has dropped the seconds.
        keys[shared.index("timestamp")] = pl.col("timestamp").dt.truncate("1m")

    def numbered(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(keys).with_columns(twin=pl.int_range(pl.len()).over(shared))

    places = numbered(rows).with_row_index(" place")
    return rows[places.join(numbered(earlier), on=[*shared, "twin"], how="anti", nulls_equal=True)[" place"].sort()]
