"""From an export's lines to events whose values add up to what each customer paid for goods."""

import polars as pl

from workers.core.wording import counted
from workers.reading.events import PURCHASES, REFUNDS

LINE_FIGURES = ("quantity", "price", "amount", "line_discount", "discount_rate")
ORDER_FIGURES = ("discount", "subtotal", "total", "tax", "shipping", "refunded")
FIGURES = (*LINE_FIGURES, *ORDER_FIGURES)
# Amounts that differ by less than this, half a cent, are equal.
HALF_CENT = 0.005
STATED_TOTAL = pl.coalesce("total", "subtotal")
NEVER_PAID = pl.col("state").is_in(["pending", "cancelled"])
EVENT_COLUMNS = ("user_id", "item_id", "timestamp", "order_id", "event", "value", "dwell_seconds")


def settle(lines: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Turn lines into events. What is left out is added to `notes`.

    `lines` have the EVENT_COLUMNS but `value`, a `state` and the FIGURES.
    """
    lines = _with_line_values(lines)
    is_money = pl.col("event").is_in([*PURCHASES, *REFUNDS]).fill_null(True)
    sales = _with_order_values(lines.filter(is_money))
    others = lines.filter(~is_money).with_columns(pl.col("value").abs())
    anonymous = sales.filter(pl.col("user_id").is_null())
    count = anonymous.height + others["user_id"].null_count()
    if count:
        paid = anonymous.filter(~pl.col("is_refund"), state="paid")["value"].sum()
        note = f"{counted(count, 'line')} left out: no customer"
        if paid:
            note += f" (worth {paid:,.2f})"
        notes.append(note)
    events = _with_refunds(sales.drop_nulls("user_id"))
    return pl.concat([events, others.drop_nulls("user_id").select(EVENT_COLUMNS)]).with_columns(
        pl.col("value").round(6)
    )


def _with_line_values(lines: pl.DataFrame) -> pl.DataFrame:
    """Each line's `value` after its own discount, negative on a refund."""
    rate = pl.col("discount_rate").abs().fill_null(0)
    rate = pl.when(rate.max() > 1).then(rate / 100).otherwise(rate)
    gross = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1)).abs()
    net = (gross * (1 - rate) - pl.col("line_discount").abs().fill_null(0)).clip(0)
    is_negative = (pl.min_horizontal("quantity", "price", "amount", "subtotal", "total") < 0).fill_null(False)
    return lines.with_columns(is_negative=is_negative, value=pl.when(is_negative).then(-net).otherwise(net))


def _with_order_values(lines: pl.DataFrame) -> pl.DataFrame:
    """Number each `sale`, and share what was paid for it among its lines. Values are no longer negative."""
    says_refund = (pl.col("state") == "refund") | pl.col("event").is_in(REFUNDS).fill_null(False)
    is_refund = says_refund | _repeats_a_paid_line(lines) | _has_negative_total(lines)
    lines = _with_sales(lines.with_columns(is_refund=is_refund))
    figures = [role for role in ORDER_FIGURES if lines[role].count()]
    if not figures:
        is_refund = pl.col("is_refund") | pl.col("is_negative")
        return lines.with_columns(pl.col("value").abs(), is_refund=is_refund, refunded_with_tax="refunded")

    orders = _orders(lines)
    lines = lines.drop(ORDER_FIGURES).join(orders, on="sale", how="left", maintain_order="left")
    # A negative line among an order's others is a discount, which the order's own figure has taken off already.
    lines = lines.filter(~(pl.col("is_negative") & pl.col("is_stated") & (pl.col("bought") > 0)))
    is_shared = pl.col("goods").is_not_null() & (~pl.col("is_negative") | pl.col("is_stated"))
    by_value = pl.col("value").abs().fill_null(0) / pl.col("size")
    share = pl.when(pl.col("size") > 0).then(by_value).otherwise(1 / pl.col("sharers"))
    return lines.with_columns(
        value=pl.when(is_shared).then(pl.col("goods") * share).otherwise(pl.col("value").abs()),
        is_refund=pl.col("is_refund") | pl.col("is_negative"),
    )


def _repeats_a_paid_line(lines: pl.DataFrame) -> pl.Expr:
    """Whether a line is a refund that some exports add, marked "refunded", beside the paid line."""
    if not (lines["state"] == "refunded").any():
        return pl.lit(False)
    has_paid_twin = ((pl.col("state") == "paid") & ~pl.col("is_negative")).any().over("order_id", "user_id", "item_id")
    return (pl.col("state") == "refunded") & pl.col("order_id").is_not_null() & has_paid_twin


def _has_negative_total(lines: pl.DataFrame) -> pl.Expr:
    """Whether a line belongs to a refund with a negative total, which may stand on only one of its lines.

    A coupon's negative line does not: it stands under its order's positive total.
    """
    numbers = lines.filter(STATED_TOTAL < 0)["order_id"]
    if numbers.is_empty():
        return pl.lit(False)
    is_a_later_line = STATED_TOTAL.is_null() & pl.col("is_negative") & pl.col("order_id").is_in(numbers.implode())
    return ((STATED_TOTAL < 0) | is_a_later_line).fill_null(False)


def _with_sales(lines: pl.DataFrame) -> pl.DataFrame:
    """Add a `sale` number, shared by lines with one order number, day and customer. A line with no order is its own."""
    lines = lines.with_row_index("sale")
    if not lines["order_id"].count():
        return lines
    first = pl.min("sale").over("order_id", "user_id", "is_refund", pl.col("timestamp").dt.date())
    sales = lines.select(pl.when(pl.col("order_id").is_null()).then("sale").otherwise(first)).to_series()
    refunds = lines.filter("is_refund", pl.col("order_id").is_not_null())
    if refunds.select(STATED_TOTAL.count()).item():
        sales = sales.scatter(refunds["sale"], _first_lines_of_refunds(refunds))
    return lines.with_columns(sale=sales)


def _first_lines_of_refunds(refunds: pl.DataFrame) -> pl.Series:
    """The `sale` number of each refund line.

    An order may be refunded twice in a day, so the lines of one refund must share a minute and a total too.
    """
    refunds = refunds.with_columns(minute=pl.col("timestamp").dt.truncate("1m"))
    moment = ("order_id", "user_id", "minute")
    refunds = refunds.with_columns(stated=STATED_TOTAL.forward_fill().backward_fill().over(moment))
    is_whole_refund = pl.col("item_id").is_null() & pl.col("value").is_null() & STATED_TOTAL.is_not_null()
    first = pl.min("sale").over(*moment, "stated")
    return refunds.select(pl.when(is_whole_refund).then("sale").otherwise(first)).to_series()


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    """For each sale: its `goods` after discounts and without tax or shipping, and how much of that was `refunded`."""

    def of_order(role: str) -> pl.Expr:
        """The sum of a figure that differs from line to line, or else the one value that the lines repeat."""
        is_per_line = role in ("tax", "shipping", "refunded") and _varies_in_a_sale(lines, role)
        return pl.col(role).abs().sum() if is_per_line else pl.col(role).abs().max()

    is_bought = ~pl.col("is_negative")
    orders = lines.group_by("sale").agg(
        *(of_order(role) for role in ORDER_FIGURES),
        bought=is_bought.sum(),
        lines=pl.len(),
        gross=pl.when(is_bought).then("value").sum(),
        returned=pl.when(~is_bought).then(-pl.col("value")).sum(),
    )
    tax = pl.col("tax").fill_null(0)
    shipping = pl.col("shipping").fill_null(0)
    includes_tax = (tax > 0) & ((pl.col("subtotal") + shipping - pl.col("total")).abs() < 2 * HALF_CENT)
    stated = pl.coalesce(pl.col("subtotal") - tax * includes_tax.fill_null(False), pl.col("total") - tax - shipping)
    discounted = pl.when(pl.col("discount") > 0).then(pl.col("gross") - pl.col("discount"))
    goods = pl.coalesce(stated, discounted).clip(0)
    # A refund returns tax too, and is in the total's currency.
    with_tax = pl.coalesce(pl.col("total") - shipping, goods + tax)
    goods_share = pl.when(with_tax > 0).then((goods / with_tax).fill_null(1)).otherwise(1)
    has_bought = pl.col("bought") > 0
    return orders.select(
        "sale",
        "bought",
        goods=goods,
        is_stated=stated.is_not_null(),
        refunded=pl.col("refunded") * goods_share,
        refunded_with_tax="refunded",
        size=pl.when(has_bought).then("gross").otherwise("returned"),
        sharers=pl.when(has_bought).then("bought").otherwise("lines"),
    )


def _varies_in_a_sale(lines: pl.DataFrame, figure: str) -> bool:
    filled = lines.select("sale", figure).drop_nulls().sort("sale")
    return filled.select(((pl.col("sale").diff() == 0) & (pl.col(figure).diff() != 0)).any()).item()


def _with_refunds(lines: pl.DataFrame) -> pl.DataFrame:
    """The events, with each refund once, whether it has its own row, a status, an amount by its order, or all three."""
    # A credit note is often marked as cancelled, and is a refund all the same.
    refund_rows = lines.filter("is_refund", pl.col("state") != "pending")
    pending_refunds = lines.filter("is_refund", state="pending")
    bought = lines.filter(~pl.col("is_refund"))
    refunded = _refunded_sales(bought, refund_rows)
    returned_lines, returned_amounts = _implied_refunds(bought, refunded)

    was_refunded = pl.col("sale").is_in(refunded["sale"].implode())
    purchase_name = pl.when(NEVER_PAID & ~was_refunded).then(pl.lit("unpaid")).otherwise(pl.col("event"))
    refund_name = pl.when(pl.col("event").is_in(REFUNDS)).then("event").otherwise(pl.lit("refund"))
    events = [
        bought.with_columns(event=purchase_name),
        refund_rows.with_columns(event=refund_name),
        pending_refunds.with_columns(event=pl.lit("unpaid")),
        returned_lines.with_columns(event=pl.lit("refund")),
        returned_amounts.with_columns(event=pl.lit("refund")),
    ]
    events = [rows.select(name for name in EVENT_COLUMNS if name in rows.columns) for rows in events]
    return pl.concat(events, how="diagonal").select(EVENT_COLUMNS)


def _refunded_sales(bought: pl.DataFrame, refund_rows: pl.DataFrame) -> pl.DataFrame:
    """The sales that were paid for and then refunded, in whole or in part.

    Each has what was `paid`, what was `due` back, and how much of that is `linked` to a refund row already.
    """
    is_undone = pl.col("state").is_in(["refunded", "cancelled"]) | (pl.col("refunded") > 0).fill_null(False)
    undone = (
        bought.filter(is_undone)
        .group_by("sale")
        .agg(
            pl.first("user_id", "order_id", "timestamp", "refunded", "refunded_with_tax"),
            paid=pl.sum("value"),
            due=pl.col("value").filter(pl.col("state") != "paid").sum(),
            was_paid=(~NEVER_PAID).any(),
        )
    )
    # Some exports mark an order as refunded when any of it was. The amount then says how much.
    is_partial = pl.col("refunded_with_tax").is_between(HALF_CENT, pl.col("due") - HALF_CENT)
    undone = undone.with_columns(due=pl.when(is_partial).then("refunded").otherwise("due"))
    undone = _with_linked_refunds(undone, refund_rows).with_columns(
        was_paid=pl.col("was_paid") | (pl.col("linked") > 0),
        due=pl.min_horizontal("paid", pl.max_horizontal("due", "refunded")),
    )
    return undone.filter("was_paid")


def _implied_refunds(bought: pl.DataFrame, refunded: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The refunds that have no row of their own: the lines that came back whole, and the other sales' amounts."""
    # Where whole lines came back, each is refunded, so that its item no longer counts as liked.
    is_whole = (pl.col("refunded").fill_null(0) < HALF_CENT) | (pl.col("due") > pl.col("paid") - HALF_CENT)
    by_line = refunded.filter(is_whole & (pl.col("linked") == 0))
    in_full = by_line.filter(pl.col("refunded") > 0)
    came_back = (pl.col("state") != "paid") | pl.col("sale").is_in(in_full["sale"].implode())
    lines = bought.filter(pl.col("sale").is_in(by_line["sale"].implode()) & came_back)
    amounts = refunded.join(by_line, on="sale", how="anti").with_columns(value=pl.col("due") - pl.col("linked"))
    return lines, amounts.filter(pl.col("value") > HALF_CENT)


def _with_linked_refunds(undone: pl.DataFrame, refund_rows: pl.DataFrame) -> pl.DataFrame:
    """Add `linked`: how much of each sale has a refund row already.

    A refund row belongs to the order whose number it contains, or else to one with the same customer and amount.
    """
    refunds = refund_rows.group_by("sale").agg(pl.first("user_id", "order_id"), linked=pl.sum("value"))
    refunds = refunds.rename({"sale": "refund", "order_id": "refund_id"}).sort("refund")
    number = r"(\d+)"
    pairs = undone.select("sale", "user_id", "order_id").join(refunds, on="user_id")
    has_its_number = (pl.col("refund_id") == pl.col("order_id")) | (
        pl.col("refund_id").str.contains(pl.col("order_id").str.strip_prefix("#"), literal=True)
        & (pl.col("refund_id").str.extract(number) == pl.col("order_id").str.extract(number))
    )
    by_number = pairs.filter(has_its_number).sort("sale").unique("refund", keep="first")

    def numbered_by_amount(rows: pl.DataFrame, amount: pl.Expr) -> pl.DataFrame:
        rows = rows.with_columns(cents=(amount * 100).round())
        return rows.with_columns(occurrence=pl.int_range(pl.len()).over("user_id", "cents"))

    owed = pl.when(pl.col("refunded") > 0).then("refunded").otherwise("due")
    unlinked = numbered_by_amount(undone.filter("was_paid").join(by_number, on="sale", how="anti").sort("sale"), owed)
    unclaimed = numbered_by_amount(
        refunds.join(by_number, on="refund", how="anti", maintain_order="left"), pl.col("linked")
    )
    by_amount = unlinked.join(unclaimed, on=["user_id", "cents", "occurrence"])
    linked = pl.concat(found.select("sale", "linked") for found in (by_number, by_amount))
    totals = linked.group_by("sale").agg(pl.sum("linked"))
    return undone.join(totals, on="sale", how="left").with_columns(pl.col("linked").fill_null(0))
