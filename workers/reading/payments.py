"""From an export's lines to events whose values add up to what each customer paid for goods."""

import polars as pl

from workers.reading.events import PURCHASES, REFUNDS
from workers.reading.layout import counted

FIGURES = (
    *("quantity", "price", "amount", "line_discount", "discount_rate"),
    *("discount", "subtotal", "total", "tax", "shipping", "refunded"),
)
OF_THE_ORDER = FIGURES[5:]
CENT = 0.005
STATED = pl.coalesce("total", "subtotal")
EVENT = ("user_id", "item_id", "timestamp", "order_id", "event", "value", "dwell_seconds")


def settle(lines: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """`lines` have the columns of an event, a `state` and the FIGURES. What is left out is told in `notes`."""
    lines = _with_line_values(lines)
    is_money = pl.col("event").is_in([*PURCHASES, *REFUNDS]).fill_null(True)
    sales = _with_order_values(lines.filter(is_money))
    others = lines.filter(~is_money).with_columns(pl.col("value").abs())
    anonymous = sales.filter(pl.col("user_id").is_null())
    if count := anonymous.height + others["user_id"].null_count():
        paid = anonymous.filter(~pl.col("is_refund"), state="paid")["value"].sum()
        notes.append(f"{counted(count, 'line')} left out: no customer" + (f" (worth {paid:,.2f})" if paid else ""))
    events = _with_refunds(sales.drop_nulls("user_id"))
    return pl.concat([events, others.drop_nulls("user_id").select(EVENT)]).with_columns(pl.col("value").round(6))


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
    is_refund = says_refund | _repeats_a_paid_line(lines) | _is_of_a_negative_total(lines)
    lines = _with_sales(lines.with_columns(is_refund=is_refund))
    figures = [role for role in OF_THE_ORDER if lines[role].count()]
    if not figures:
        is_refund = pl.col("is_refund") | pl.col("is_negative")
        return lines.with_columns(pl.col("value").abs(), is_refund=is_refund, refunded_with_tax="refunded")

    orders = _orders(lines)
    lines = lines.drop(OF_THE_ORDER).join(orders, on="sale", how="left", maintain_order="left")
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
    """Some exports add a row marked "refunded" beside the paid one, in place of marking that one."""
    if not (lines["state"] == "refunded").any():
        return pl.lit(False)
    has_paid_twin = ((pl.col("state") == "paid") & ~pl.col("is_negative")).any().over("order_id", "user_id", "item_id")
    return (pl.col("state") == "refunded") & pl.col("order_id").is_not_null() & has_paid_twin


def _is_of_a_negative_total(lines: pl.DataFrame) -> pl.Expr:
    """A coupon's line stands under its order's total. A refund has a total of its own, on each line or on one."""
    numbers = lines.filter(STATED < 0)["order_id"]
    if numbers.is_empty():
        return pl.lit(False)
    is_a_later_line = STATED.is_null() & pl.col("is_negative") & pl.col("order_id").is_in(numbers.implode())
    return ((STATED < 0) | is_a_later_line).fill_null(False)


def _with_sales(lines: pl.DataFrame) -> pl.DataFrame:
    """Lines are of one sale if they have one order number, day and customer. Without a number, each is its own."""
    lines = lines.with_row_index("sale")
    if not lines["order_id"].count():
        return lines
    first = pl.min("sale").over("order_id", "user_id", "is_refund", pl.col("timestamp").dt.date())
    sales = lines.select(pl.when(pl.col("order_id").is_null()).then("sale").otherwise(first)).to_series()
    refunds = lines.filter("is_refund", pl.col("order_id").is_not_null())
    if refunds.select(STATED.count()).item():
        sales = sales.scatter(refunds["sale"], _first_lines_of_refunds(refunds))
    return lines.with_columns(sale=sales)


def _first_lines_of_refunds(refunds: pl.DataFrame) -> pl.Series:
    """An order may be refunded twice in a day, so a refund's lines must have one time and one total too."""
    refunds = refunds.with_columns(minute=pl.col("timestamp").dt.truncate("1m"))
    moment = ("order_id", "user_id", "minute")
    refunds = refunds.with_columns(stated=STATED.forward_fill().backward_fill().over(moment))
    is_whole_refund = pl.col("item_id").is_null() & pl.col("value").is_null() & STATED.is_not_null()
    first = pl.min("sale").over(*moment, "stated")
    return refunds.select(pl.when(is_whole_refund).then("sale").otherwise(first)).to_series()


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    """For each sale: its `goods` after discounts and without tax or shipping, and how much of that was `refunded`."""

    def of_order(role: str) -> pl.Expr:
        """An order's figure stands on each of its lines or on one. A line's own differs from line to line."""
        is_per_line = role in ("tax", "shipping", "refunded") and _varies_in_a_sale(lines, role)
        return pl.col(role).abs().sum() if is_per_line else pl.col(role).abs().max()

    is_bought = ~pl.col("is_negative")
    orders = lines.group_by("sale").agg(
        *(of_order(role) for role in OF_THE_ORDER),
        bought=is_bought.sum(),
        lines=pl.len(),
        gross=pl.when(is_bought).then("value").sum(),
        returned=pl.when(~is_bought).then(-pl.col("value")).sum(),
    )
    tax = pl.col("tax").fill_null(0)
    shipping = pl.col("shipping").fill_null(0)
    includes_tax = (tax > 0) & ((pl.col("subtotal") + shipping - pl.col("total")).abs() < 2 * CENT)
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
    """Each refund once, whether it has a row of its own, a status, an amount beside its order, or all three."""
    never_paid = pl.col("state").is_in(["pending", "cancelled"])
    # A credit note is often marked as cancelled, and is a refund all the same.
    own_rows = lines.filter("is_refund", pl.col("state") != "pending")
    bought = lines.filter(~pl.col("is_refund"))
    is_undone = pl.col("state").is_in(["refunded", "cancelled"]) | (pl.col("refunded") > 0).fill_null(False)
    undone = (
        bought.filter(is_undone)
        .group_by("sale")
        .agg(
            pl.first("user_id", "order_id", "timestamp", "refunded", "refunded_with_tax"),
            paid=pl.sum("value"),
            due=pl.col("value").filter(pl.col("state") != "paid").sum(),
            was_paid=(~never_paid).any(),
        )
    )
    # Some exports mark an order as refunded when any of it was. The amount then says how much.
    is_partial = pl.col("refunded_with_tax").is_between(CENT, pl.col("due") - CENT)
    undone = undone.with_columns(due=pl.when(is_partial).then("refunded").otherwise("due"))
    undone = _with_linked_refunds(undone, own_rows).with_columns(
        was_paid=pl.col("was_paid") | (pl.col("linked") > 0),
        due=pl.min_horizontal("paid", pl.max_horizontal("due", "refunded")),
    )
    undone = undone.filter("was_paid")
    was_refunded = pl.col("sale").is_in(undone["sale"].implode())
    named = pl.when(never_paid & ~was_refunded).then(pl.lit("unpaid")).otherwise(pl.col("event"))
    refund = pl.lit("refund")

    # Where whole lines came back, each is refunded, so that its item no longer counts as liked.
    is_whole = (pl.col("refunded").fill_null(0) < CENT) | (pl.col("due") > pl.col("paid") - CENT)
    by_line = undone.filter(is_whole & (pl.col("linked") == 0))
    all_lines = by_line.filter(pl.col("refunded") > 0)["sale"].implode()
    came_back = pl.col("sale").is_in(by_line["sale"].implode())
    came_back &= (pl.col("state") != "paid") | pl.col("sale").is_in(all_lines)
    rest = undone.join(by_line, on="sale", how="anti").with_columns(value=pl.col("due") - pl.col("linked"))
    own_name = pl.when(pl.col("event").is_in(REFUNDS)).then("event").otherwise(refund)
    events = [
        bought.with_columns(event=named),
        own_rows.with_columns(event=own_name),
        lines.filter("is_refund", state="pending").with_columns(event=pl.lit("unpaid")),
        bought.filter(came_back).with_columns(event=refund),
        rest.filter(pl.col("value") > CENT).with_columns(event=refund),
    ]
    return pl.concat(
        [rows.select(name for name in EVENT if name in rows.columns) for rows in events], how="diagonal"
    ).select(EVENT)


def _with_linked_refunds(undone: pl.DataFrame, own_rows: pl.DataFrame) -> pl.DataFrame:
    """How much of each order has a refund row already: one with its number in its own, or else with its very amount."""
    refunds = own_rows.group_by("sale").agg(pl.first("user_id", "order_id"), linked=pl.sum("value"))
    refunds = refunds.rename({"sale": "refund", "order_id": "refund_id"}).sort("refund")
    number = r"(\d+)"
    pairs = undone.select("sale", "user_id", "order_id").join(refunds, on="user_id")
    has_its_number = (pl.col("refund_id") == pl.col("order_id")) | (
        pl.col("refund_id").str.contains(pl.col("order_id").str.strip_prefix("#"), literal=True)
        & (pl.col("refund_id").str.extract(number) == pl.col("order_id").str.extract(number))
    )
    by_number = pairs.filter(has_its_number).sort("sale").unique("refund", keep="first")

    def in_turn(rows: pl.DataFrame, amount: pl.Expr) -> pl.DataFrame:
        rows = rows.with_columns(cents=(amount * 100).round())
        return rows.with_columns(turn=pl.int_range(pl.len()).over("user_id", "cents"))

    owed = pl.when(pl.col("refunded") > 0).then("refunded").otherwise("due")
    unlinked = in_turn(undone.filter("was_paid").join(by_number, on="sale", how="anti").sort("sale"), owed)
    unclaimed = in_turn(refunds.join(by_number, on="refund", how="anti", maintain_order="left"), pl.col("linked"))
    by_amount = unlinked.join(unclaimed, on=["user_id", "cents", "turn"])
    linked = pl.concat(found.select("sale", "linked") for found in (by_number, by_amount))
    totals = linked.group_by("sale").agg(pl.sum("linked"))
    return undone.join(totals, on="sale", how="left").with_columns(pl.col("linked").fill_null(0))
