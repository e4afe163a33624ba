"""Who has opted out, whichever way round the users table says it."""

import re

import polars as pl

from workers.tables.layout import counted
from workers.tables.table import Table
from workers.tables.values import as_text, parse_flags

REFUSAL = re.compile(r"(^|_)(opt(ed)?_?out|unsubscribed?|do_not_(contact|e_?mail|market|sell|share))(_|$)")
CONSENT = re.compile(r"(^|_)(opt(ed)?_?in|consent|accepts_(e_?mail_)?marketing)$")
STATUSES = {
    **dict.fromkeys(("subscribed", "opted_in", "opt_in", "granted"), False),
    **dict.fromkeys(("unsubscribed", "opted_out", "opt_out", "not_subscribed", "never_subscribed"), True),
}


def take_opt_outs(table: Table) -> pl.Series:
    """Remove the consent columns from the table. Null where they say nothing; any refusal wins."""
    opted_out = pl.Series("opt_out", [None] * table.rows.height, pl.Boolean)
    for name in [n for n in table.extras if REFUSAL.search(n) or CONSENT.search(n)]:
        cells, means_refusal = as_text(table.rows[name]), bool(REFUSAL.search(name))
        status = cells.str.to_lowercase().str.replace_all(r"[\s-]", "_")
        refused = (parse_flags(cells) == means_refusal).fill_null(
            status.replace_strict(STATUSES, default=None, return_dtype=pl.Boolean)
        )
        # A blank under "opted out" is no refusal, but a blank under "consents" is no consent.
        unclear = refused.is_null() & (cells.is_not_null() | (not means_refusal))
        if unclear.any():
            table.notes.append(f"{counted(int(unclear.sum()), 'unreadable value')} of {name} counted as opted out")
        if name != "opt_out":
            table.notes.append(f"{name} read as consent: “{'yes' if means_refusal else 'no'}” opts a user out")
        both = pl.DataFrame([opted_out, refused.set(unclear, True).alias("refused")])
        opted_out = both.select(pl.max_horizontal(pl.all()).alias("opt_out")).to_series()
        table.rows = table.rows.drop(name)
        table.extras.remove(name)
    return opted_out
