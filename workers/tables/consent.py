"""Who has opted out, whichever way round the users table says it."""

import re

import polars as pl

from workers.tables.layout import counted, plain_name
from workers.tables.values import as_text, parse_flags

REFUSAL = re.compile(r"(^|_)(opt(ed)?_?out|unsubscribed?|do_not_(contact|e_?mail|market|sell|share))(_|$)")
CONSENT = re.compile(
    r"(^|_)(opt(ed)?_?in|consent(s|ed)?|accepts_(e_?mail_)?marketing|(e_?mail|newsletter|marketing)_subscribed)(_|$)"
)
ABOUT_IT = re.compile(r"_(url|link|token|ip|id|source|reason|version|level|method)$")
OTHER_CONSENT = re.compile(r"(^|_)(sms|push|cookies?|terms|at|date|time|timestamp)(_|$)")
STATUSES = {
    **dict.fromkeys(("subscribed", "opted_in", "opt_in", "granted"), False),
    **dict.fromkeys(("unsubscribed", "opted_out", "opt_out", "not_subscribed", "never_subscribed"), True),
}


def is_consent(column: pl.Series) -> bool:
    name = plain_name(column.name)
    if ABOUT_IT.search(name):
        return False
    if REFUSAL.search(name):
        return True
    if OTHER_CONSENT.search(name):
        return False
    sample = column.head(5000).drop_nulls()
    return bool(CONSENT.search(name)) or (column.dtype == pl.String and _statuses(sample).count() > len(sample) / 2)


def read_opt_outs(users: pl.DataFrame) -> tuple[pl.Series, list[str]]:
    """From the consent columns, and what to tell of it. Any refusal wins, and null leaves things as they stand."""
    answers, notes = [pl.Series([None] * users.height, dtype=pl.Boolean)], []
    for column in filter(is_consent, users):
        cells, means_refusal = as_text(column), bool(REFUSAL.search(column.name))
        refused = (parse_flags(cells) == means_refusal).fill_null(_statuses(cells))
        # A blank under "opted out" is no refusal, but a blank under "consents" is no consent.
        unclear = refused.is_null() & (cells.is_not_null() | (not means_refusal))
        if unclear.any():
            notes.append(f"{counted(int(unclear.sum()), 'unreadable value')} of {column.name} counted as opted out")
        refused = refused.set(unclear, True)
        if column.name != "opt_out":
            notes.append(f"{column.name} read as consent: {counted(int(refused.sum()), 'row')} opted out")
            # Agreeing to one thing does not take back a refusal of another.
            refused = refused.replace(False, None)
        answers.append(refused)
    return pl.select(opt_out=pl.max_horizontal(answers)).to_series(), notes


def _statuses(cells: pl.Series) -> pl.Series:
    status = cells.str.to_lowercase().str.replace_all(r"[\s-]", "_")
    return status.replace_strict(STATUSES, default=None, return_dtype=pl.Boolean)
