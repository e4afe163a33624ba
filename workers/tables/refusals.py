"""What each user has said of marketing, column by column. Whether they are opted out is worked out from it.

Since it keeps the values themselves, a corrected answer about a column reaches every load that had that column.
"""

from datetime import UTC, datetime

import polars as pl

from workers.reading.consent import OPT_OUT, meaning_of
from workers.reading.people import ANSWERS
from workers.reading.recipe import ANY, Recipe
from workers.reading.roles import ORDERS, REFUSALS

LEDGER = pl.Schema({"key": pl.UInt32(), **{name: dtype for name, dtype in ANSWERS.items() if name != "user_id"}})
# Releases up to 0.2 did not record why someone was opted out.
UNRECORDED = "an earlier load"
# A yes under such a header is about marketing, and not about a survey or the like.
ABOUT_MARKETING = r"marketing|mail|newsletter|subscri|opt_?(in|out)|status|^consent$"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def entries(keys: pl.Series, column: str, meaning: str, at: datetime) -> pl.DataFrame:
    about = {"column": column, "role": "", "value": "", "meaning": meaning, "at": at, "on_order": False}
    return keys.to_frame("key").with_columns(**{name: pl.lit(one, LEDGER[name]) for name, one in about.items()})


def with_answers(ledger: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """`answers` are by key. One with no time of its own is of this moment."""
    moment = now()
    dated = answers.with_columns(at=pl.col("at").fill_null(moment).clip(upper_bound=moment)).select(LEDGER.names())
    same = ["key", "column", "value", "on_order"]
    merged = pl.concat([ledger, dated]).group_by(same).agg(pl.last("role", "meaning"), pl.max("at"))
    return merged.select(LEDGER.names())


def as_answered(ledger: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """With each value's meaning as a person last gave it, where they have."""
    same = ["column", "value", "on_order", "role", "meaning"]
    kinds = ledger.select(same).unique()
    corrected = [_corrected(recipe, **kind) for kind in kinds.to_dicts()]
    changes = kinds.hstack(pl.DataFrame(corrected, {"new_role": pl.String, "new_meaning": pl.String}, orient="row"))
    return ledger.join(changes, on=same).with_columns(role="new_role", meaning="new_meaning").select(LEDGER.names())


def _corrected(recipe: Recipe, column: str, value: str, on_order: bool, role: str, meaning: str) -> tuple[str, str]:
    if not role:
        return role, meaning
    if role == REFUSALS:
        return role, "refused" if recipe.tables.get(column, REFUSALS) == REFUSALS else "nothing"
    by_table = recipe.roles.get(ORDERS if on_order else "users", {}) | recipe.roles.get(ANY, {})
    answered = (by_table | recipe.consent).get(column, role)
    if answered not in ("consent", "refusal"):
        return answered, "nothing"
    if answered != role:
        meaning = meaning_of(value, answered, column, blank_refuses=True) or "refused"
    return answered, recipe.meanings.get(column, {}).get(value, meaning)


def standing_refusals(ledger: pl.DataFrame, person: pl.DataFrame) -> pl.DataFrame:
    """The `key` and `column` of each refusal that nothing has lifted. `person` says whose each key is.

    A "no" under `opt_out` lifts the earlier ones. A customer file's consent lifts the checkbox on an earlier order.
    """
    refusals = ledger.filter(meaning="refused").join(person, on="key")
    agreed = ledger.filter(meaning="agreed", on_order=False).join(person, on="key")
    lifts = (
        agreed.join(refusals, on="person", how="semi")
        .group_by("person")
        .agg(
            opted_in=pl.col("at").filter(pl.col("column") == OPT_OUT).max(),
            consented=pl.col("at").filter(pl.col("column").str.contains(ABOUT_MARKETING)).max(),
        )
    )
    is_lifted = (pl.col("at") < pl.col("opted_in")) | (pl.col("on_order") & (pl.col("at") <= pl.col("consented")))
    standing = refusals.join(lifts, on="person", how="left").filter(~is_lifted.fill_null(False))
    return standing.select("key", "person", "column").unique()
