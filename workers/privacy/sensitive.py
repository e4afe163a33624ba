"""What looks like health, religion, ethnicity, politics or sexuality, going by words. It can miss things."""

import re
from collections.abc import Sequence

import polars as pl

WORDS = (
    r"health\w*|medic(al|ation|ine)s?|diagnos\w+|disease\w*|disab\w+|illness|cancer|diabet\w+|hiv|pregnan\w+|fertility"
    r"|depress(ion|ed)|anxiety|therapy|pharma\w*|prescriptions?|addiction|asthma|autis\w+|contracepti\w+|abortion"
    r"|religio\w+|faith|church\w*|mosques?|synagogues?|christian\w*|catholic\w*|protestant\w*|muslim\w*|islam\w*|jewish"
    r"|judaism|hindu\w*|buddhis\w+|sikh\w*|atheis\w+|bible|quran|halal|kosher"
    r"|ethnic\w*|racial|^race$|caste|hispanic|latin[oa]s?|african american|caucasian|indigenous"
    r"|politic\w+|party affiliation|democrats?|republicans?|conservatives?|liberals?|socialis\w+|communis\w+|voters?"
    r"|trade union|sexual\w*|gay|lesbian\w*|lgbt\w*|bisexual|transgender|queer|erotic\w*"
)
CHINESE = "健康|疾病|癌|怀孕|抑郁|宗教|基督|穆斯林|佛教|民族|政治|党员|性取向|同性恋"
SENSITIVE = re.compile(rf"\b({WORDS})\b|{CHINESE}")
# What an audience for housing, employment or credit may not go by.
PROTECTED_COLUMN = (
    r"(^|_)(age|birth\w*|born|dob|yob|generation|gender|sex|salutation|zip\w*|post_?code|postal\w*|plz"
    r"|年龄|性别|邮编)(_|$)"
)
PROTECTED_LABEL = (
    r"\b(wom[ae]n|m[ae]n|(fe)?males?|mums?|moms?|dads?|seniors?|teens?|retirees?|millennials?|gen [xyz])\b"
)


def is_withheld(name: str, allowed: str) -> bool:
    """`allowed` is an admin's list, with commas between names, or "all"."""
    cleared = {part.strip().lower() for part in allowed.split(",")}
    return bool(SENSITIVE.search(name.lower().replace("_", " "))) and cleared.isdisjoint({"all", name.lower()})


def withheld_columns(users: pl.LazyFrame, allowed: str) -> list[str]:
    """By their name, or because several of their commonest values look sensitive."""
    found = []
    for name, dtype in users.collect_schema().items():
        values: Sequence[str] = (
            users.select(name).head(20_000).drop_nulls().unique().collect()[name].to_list()
            if dtype == pl.String
            else []
        )
        by_values = sum(is_withheld(value, allowed) for value in values) > max(1, len(values) / 4)
        if is_withheld(name, allowed) or (by_values and name not in allowed.lower().replace(" ", "").split(",")):
            found.append(name)
    return found


def withheld_values(rows: pl.LazyFrame, column: str, allowed: str) -> list[str]:
    if column not in rows.collect_schema():
        return []
    values = rows.select(column).drop_nulls().unique().collect()[column]
    return sorted(value for value in values if is_withheld(value, allowed))


def withhold(tables: dict[str, pl.LazyFrame], allowed: str) -> tuple[dict[str, pl.LazyFrame], list[str]]:
    """The tables without what looks sensitive, and its names."""
    tables, names = dict(tables), []

    def among(table: str, column: str) -> list[str]:
        return withheld_values(tables.get(table, pl.LazyFrame()), column, allowed)

    if "users" in tables:
        columns = withheld_columns(tables["users"], allowed)
        tables["users"] = tables["users"].drop(columns)
        names += [f"the column {column}" for column in columns]
    if labels := among("labels", "label"):
        tables["labels"] = tables["labels"].filter(~pl.col("label").is_in(labels))
        names += [f"the label {label}" for label in labels]
    if events := among("events", "event"):
        tables["events"] = tables["events"].filter(~pl.col("event").is_in(events).fill_null(False))
        names += [f"the event {event}" for event in events]
    if categories := among("items", "category"):
        items = tables["items"].filter(pl.col("category").is_in(categories)).select("item_id")
        for log in tables.keys() & {"events", "impressions"}:
            tables[log] = tables[log].join(items, on="item_id", how="anti", maintain_order="left")
        names += [f"the category {category}" for category in categories]
    return tables, names


def is_protected() -> pl.Expr:
    """Of a build's inputs."""
    column = (pl.col("block") == "profile") & pl.col("field").str.contains(PROTECTED_COLUMN)
    return column | ((pl.col("kind") == "label") & pl.col("value").str.contains(PROTECTED_LABEL))
