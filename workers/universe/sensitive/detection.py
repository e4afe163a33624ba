"""Detects sensitive columns, values and items. Each `judge_` function returns the columns of `Policy.judge`."""

from collections.abc import Mapping

import polars as pl

from workers.universe.period import LOGS
from workers.universe.sensitive.policy import Kind, Policy
from workers.universe.sensitive.sensitive_words import words_in_names, words_in_titles

Tables = Mapping[str, pl.LazyFrame]
# The table that holds each kind of name, in a column called after the kind.
TABLE_OF: dict[Kind, str] = {"label": "labels", "event": "events", "category": "items"}
ITEM_NAMES = ("item_id", "title", "category")
SAMPLE_ROWS = 20_000


def attribute_columns(table: str, rows: pl.LazyFrame) -> list[str]:
    """The descriptive columns of a table, which it can do without."""
    columns = rows.collect_schema().names()
    if table == "users":
        return [name for name in columns if name != "user_id"]
    if table == "items":
        return [name for name in columns if name not in ITEM_NAMES]
    if table == "impressions":
        return [name for name in columns if name.startswith("context_")]
    return []


def judge_columns(table: str, rows: pl.LazyFrame, policy: Policy) -> pl.DataFrame:
    """Judge columns by their names, and those of users also by their values. `found_in` says which had the word."""
    names = pl.Series(attribute_columns(table, rows), dtype=pl.String)
    by_name = words_in_names(names)
    by_values = _words_among_values(rows, policy) if table == "users" else {}
    words = by_name.fill_null(pl.Series([by_values.get(name) for name in names], dtype=pl.String))
    found_in = pl.when(by_name.is_null()).then(pl.lit("values")).otherwise(pl.lit("name"))
    return policy.judge("column", names, words).with_columns(found_in=found_in)


def _words_among_values(users: pl.LazyFrame, policy: Policy) -> dict[str, str]:
    """A word for each column in which several values, and over a quarter of them, look sensitive."""
    text = [name for name, dtype in users.collect_schema().items() if dtype == pl.String]
    if not text:
        return {}
    values = users.head(SAMPLE_ROWS).select(text).collect().unpivot().drop_nulls().unique()
    word = pl.when(~policy.allows(pl.col("value"))).then(words_in_names(values["value"]))
    counts = values.with_columns(word=word).group_by("variable").agg(pl.min("word"), pl.len(), found=pl.count("word"))
    telling = counts.filter(pl.col("found") > 1, pl.col("found") > pl.col("len") / 4)
    return dict(telling.select("variable", "word").rows())


def distinct(tables: Tables, kind: Kind) -> pl.Series:
    """The labels, event names or categories."""
    rows = tables.get(TABLE_OF[kind], pl.LazyFrame())
    if kind not in rows.collect_schema():
        return pl.Series(dtype=pl.String)
    return rows.select(pl.col(kind).unique().drop_nulls()).collect().to_series()


def all_items(tables: Tables) -> pl.DataFrame:
    """The catalogue, and the items that only a log names."""
    items = tables.get("items", pl.LazyFrame(schema={"item_id": pl.String}))
    logs = [tables[log] for log in LOGS if log in tables and "item_id" in tables[log].collect_schema()]
    if not logs:
        return items.collect()
    logged = pl.concat([log.select("item_id").unique() for log in logs]).unique().drop_nulls()
    return pl.concat([items, logged.join(items, on="item_id", how="anti")], how="diagonal").collect()


def judge_items(items: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Judge each item, with its id as `name`.

    Adds its `title` and `category`, whether it is withheld `with_category`, and the column that a word was `found_in`.
    """
    items = items.with_columns(pl.lit(None, pl.String).alias(name) for name in ITEM_NAMES if name not in items)
    # An export without product codes has the title as the id.
    items = items.with_columns(title=pl.coalesce("title", "item_id"))
    categories = policy.withheld("category", items["category"].drop_nulls().unique())
    found = _item_words(items, policy)
    is_allowed = pl.any_horizontal(policy.allows(pl.col(name)).alias(name) for name in ITEM_NAMES)
    judged = items.select(ITEM_NAMES).with_columns(
        *found,
        mark=policy.mark_of("item", pl.col("item_id")),
        with_category=pl.col("category").is_in(categories).fill_null(False),
    )
    by_word = pl.col("word").is_not_null() & ~is_allowed
    withheld = pl.coalesce("mark", pl.col("with_category") | by_word)
    return judged.with_columns(withheld=withheld).rename({"item_id": "name"})


def _item_words(items: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """The first `word` in the title or else in another text column, unless an admin has cleared that column."""
    text = [name for name, dtype in items.schema.items() if dtype == pl.String and name not in ITEM_NAMES]
    names = pl.DataFrame({"name": text}, {"name": pl.String})
    columns = ["title", *names.filter(~policy.clears("column", pl.col("name")))["name"]]
    words = pl.DataFrame({name: _words_of_column(items[name]) for name in columns})
    found_in = [pl.when(words[name].is_not_null()).then(pl.lit(name)) for name in columns]
    return words.select(word=pl.coalesce(words.get_columns()), found_in=pl.coalesce(found_in))


def _words_of_column(column: pl.Series) -> pl.Series:
    if column.name == "title" or column.is_empty():
        return words_in_titles(column)
    # A brand or a colour has few values.
    values = column.unique().drop_nulls()
    words = words_in_titles(values)
    found = words.is_not_null()
    if not found.any():
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    return column.replace_strict(values.filter(found), words.filter(found), default=None, return_dtype=pl.String)
