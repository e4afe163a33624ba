"""Made-up tables with planted groups. User `i` is in group `i % GROUPS`, and each table hints at it."""

import numpy as np
import polars as pl

USERS = 240
GROUPS = 4
EVERYONE = np.arange(USERS)


def ids(users):
    return [f"u{user:04}" for user in users]


def number(user_id):
    return int(user_id[1:])


def group_of(user_ids):
    return np.array([number(user_id) % GROUPS for user_id in user_ids])


def choices(users, options, loyalty=0.8, random_state=0):
    """One of `GROUPS * options` things for each entry, mostly among its own group's."""
    rng = np.random.default_rng(random_state)
    group = np.where(rng.random(len(users)) < loyalty, users % GROUPS, rng.integers(GROUPS, size=len(users)))
    return rng.integers(options, size=len(users)) * GROUPS + group


def users():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "user_id": ids(EVERYONE),
            "email": [f"{user_id}@example.com" for user_id in ids(EVERYONE)],
            "phone": [f"+1{202 + user // 100 * 4}5550{100 + user % 100}" for user in EVERYONE],
            "age": (25 + 12 * (EVERYONE % GROUPS) + rng.normal(0, 3, USERS)).round(),
            "city": [f"city {choice}" for choice in choices(EVERYONE, 1, loyalty=0.9)],
        }
    )


def labels():
    owners = np.repeat(EVERYONE, 4)
    return pl.DataFrame({"user_id": ids(owners), "label": [f"tag{c}" for c in choices(owners, 6, random_state=1)]})


def posts(word=lambda choice: f"word{choice}", space=" "):
    authors = np.repeat(EVERYONE, 2)
    words = choices(np.repeat(authors, 10), 10, loyalty=0.6, random_state=2).reshape(-1, 10)
    return pl.DataFrame({"user_id": ids(authors), "text": [space.join(map(word, row)) for row in words]})


def edges():
    sources = np.repeat(EVERYONE, 6)
    return pl.DataFrame({"source": ids(sources), "target": ids(choices(sources, USERS // GROUPS, random_state=3))})


def events():
    actors = np.repeat(EVERYONE, 12)
    return pl.DataFrame({"user_id": ids(actors), "item_id": [f"i{c}" for c in choices(actors, 15, random_state=4)]})


def write(folder, **tables):
    """Each table as CSV; a string is written as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / f"{name}.csv").write_text(table if isinstance(table, str) else table.write_csv())
    return folder


def seed_file(path, users=range(0, 80, GROUPS), values=None):
    pl.DataFrame({"user_id": ids(users), **({"Total Spent": values} if values else {})}).write_csv(path)
    return path


def orders():
    """As Shopify exports them: a line item a row, and most of an order's details on its first line only."""
    lines = events().with_columns(order=pl.int_range(pl.len()) // 3, user=pl.int_range(pl.len()) // 12)
    first = pl.int_range(pl.len()) % 3 == 0
    day = pl.col("order") % 4 * 7 + 1
    return lines.select(
        pl.format("#{}", pl.col("order") + 1001).alias("Name"),
        pl.when(first).then(pl.col("user_id") + "@Example.com").alias("Email"),
        pl.when(first).then(pl.lit("paid")).alias("Financial Status"),
        pl.when(first)
        .then(pl.when(pl.col("user") % 20 == 1).then(pl.lit("no")).otherwise(pl.lit("yes")))
        .alias("Accepts Marketing"),
        pl.format("2026-03-{} 10:00:00 -0500", day.cast(pl.String).str.zfill(2)).alias("Created at"),
        (1 + pl.col("user") % 3).alias("Lineitem quantity"),
        ("Thing " + pl.col("item_id")).alias("Lineitem name"),
        (10 + 40 * (pl.col("item_id").str.slice(1).cast(pl.Int32) % GROUPS == 0)).alias("Lineitem price"),
        pl.col("item_id").str.to_uppercase().alias("Lineitem sku"),
        pl.when(first).then(pl.format("Town {}", pl.col("user") % 5)).alias("Billing City"),
    )
