"""Add an upload's rows to those that are loaded, so that nothing counts twice and nothing is lost."""

import hashlib

import polars as pl

from workers.reading.dates import MOMENT
from workers.reading.events import purchase_sign
from workers.reading.layout import counted
from workers.reading.schema import TABLES
from workers.reading.table import Table

MAX_DIGESTS = 1000
KEYS = pl.Schema({"order_id": pl.String(), "timestamp": MOMENT})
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
    old, arriving = _with_keys(earlier), _with_keys(new)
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
    day = pl.col("timestamp").dt.date().alias("day")

    def orders(events: pl.DataFrame) -> pl.DataFrame:
        is_sale = purchase_sign(events.columns).ne_missing(-1)
        return events.drop_nulls("order_id").group_by("order_id", day).agg(pl.min("user_id"), has_sale=is_sale.any())

    again = orders(arriving)
    replaced = pl.concat([again.select("order_id", "day", "has_sale"), _moved(orders(old), again)])
    replaced = replaced.group_by("order_id", "day").agg(pl.any("has_sale"))
    marked = old.with_columns(day).join(replaced, on=["order_id", "day"], how="left", nulls_equal=True)
    # A refund that comes alone replaces only a refund.
    goes = pl.col("has_sale") | (pl.col("has_sale").is_not_null() & purchase_sign(old.columns).eq_missing(-1))
    return marked.filter(~goes.fill_null(False)).select(old.columns)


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
    return (moved.clear() if reuses_numbers else moved).select("order_id", "day", "has_sale")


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
