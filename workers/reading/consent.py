"""Who has opted out, whichever way round a file says it."""

import re

import polars as pl

from workers.manifest import Summary
from workers.reading.layout import counted, plain_name
from workers.reading.recipe import Recipe
from workers.reading.values import as_text, parse_flags

MEANINGS = {
    "consent": "“Yes” means that we may market to them",
    "refusal": "“Yes” means that they opted out",
    "ignore": "It is not about consent",
}
REFUSAL = re.compile(r"(^|_)(opt(ed)?_?out|unsubscribed?|do_not_(contact|e_?mail|market|sell|share))(_|$)")
CONSENT = re.compile(
    r"(^|_)(opt(ed)?_?in|consent(s|ed)?|accepts_(e_?mail_)?marketing|(e_?mail|newsletter|marketing)_subscribed)(_|$)"
    r"|^marketing_(allowed|ok|permission)$"
)
# Could as well be a paid plan or an interest, so a person is asked, and nothing is assumed.
PERHAPS = re.compile(r"(^|_)(subscribed|newsletter|marketing|mailing)(_|$)")
ABOUT_IT = re.compile(r"_(url|link|token|ip|id|source|reason|version|level|method)$")
OTHER_CONSENT = re.compile(r"(^|_)(sms|push|cookies?|terms|at|date|time|timestamp)(_|$)")
STATUSES = {
    **dict.fromkeys(("subscribed", "opted_in", "opt_in", "granted"), False),
    **dict.fromkeys(("unsubscribed", "opted_out", "opt_out", "not_subscribed", "never_subscribed"), True),
}


def consent_columns(rows: pl.DataFrame, recipe: Recipe) -> dict[str, str]:
    """Each column about consent and its meaning: as confirmed, else as guessed."""
    meanings = {column.name: recipe.consent.get(plain_name(column.name)) or _guess(column) for column in rows}
    return {name: meaning for name, meaning in meanings.items() if meaning != "ignore"}


def _guess(column: pl.Series) -> str:
    name, sample = plain_name(column.name), column.head(5000).drop_nulls()
    if REFUSAL.search(name) and not ABOUT_IT.search(name):
        return "refusal"
    if ABOUT_IT.search(name) or OTHER_CONSENT.search(name):
        return "ignore"
    holds_statuses = column.dtype == pl.String and _statuses(sample).count() > len(sample) / 2
    return "consent" if CONSENT.search(name) or holds_statuses else "ignore"


def to_confirm(rows: pl.DataFrame, recipe: Recipe, again: bool) -> list[Summary]:
    """The guesses that a person should check, or `again` their earlier answers too. Our own `opt_out` is no guess."""
    asked = []
    for column in rows:
        name, guess = plain_name(column.name), _guess(column)
        flags = parse_flags(column.head(5000).drop_nulls())
        could_be = not flags.is_empty() and not flags.has_nulls() and (again or PERHAPS.search(name))
        if name != "opt_out" and (again if name in recipe.consent else guess != "ignore" or could_be):
            counts = as_text(column).fill_null("blank").alias("value").value_counts()
            values = counts.sort("count", "value", descending=True).head(3).rows()
            asked.append(
                {"name": name, "title": column.name, "meaning": recipe.consent.get(name, guess), "values": values}
            )
    return asked


def read_opt_outs(users: pl.DataFrame, meanings: dict[str, str]) -> tuple[pl.Series, list[str]]:
    """From the consent columns, and what to tell of it. Any refusal wins, and null leaves things as they stand."""
    answers, notes = [pl.Series([None] * users.height, dtype=pl.Boolean)], []
    for name, meaning in meanings.items():
        cells, means_refusal = as_text(users[name]), meaning == "refusal"
        refused = (parse_flags(cells) == means_refusal).fill_null(_statuses(cells))
        # A blank under "opted out" is no refusal, but a blank under "consents" is no consent.
        unclear = refused.is_null() & (cells.is_not_null() | (not means_refusal))
        if unclear.any():
            notes.append(f"{counted(int(unclear.sum()), 'unreadable value')} of {name} counted as opted out")
        refused = refused.set(unclear, True)
        if name != "opt_out":
            people = counted(users["user_id"].filter(refused).n_unique(), "user")
            notes.append(f"{name} read as {meaning}: “{'yes' if means_refusal else 'no'}” opts out {people}")
            # Agreeing to one thing does not take back a refusal of another.
            refused = refused.replace(False, None)
        answers.append(refused)
    return pl.select(opt_out=pl.max_horizontal(answers)).to_series(), notes


def _statuses(cells: pl.Series) -> pl.Series:
    status = cells.str.to_lowercase().str.replace_all(r"[\s-]", "_")
    return status.replace_strict(STATUSES, default=None, return_dtype=pl.Boolean)
