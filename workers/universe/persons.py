"""Which users are one person: all those with one e-mail address, unless that is a placeholder."""

import polars as pl

from workers.reading.values import map_values

# Up to this many ids under one address are taken for one person, even with no name or phone to show it.
MAX_UNNAMED_IDS = 3
# So many names or phones under one address, or so many persons under one phone, make it a till's or a form's default.
MIN_CROWD = 8
# Where the address is the id, a customer's own spellings of their name add up too.
MIN_CROWD_UNDER_ONE_ID = 20
NO_ADDRESS = r"^(no[._-]?(e?[._-]?mail|reply)|do[._-]?not[._-]?reply|keine[._-]?e?[._-]?mail)@"
# These could be someone's name, so one record alone may have them.
STAND_IN = r"^(no[._-]?(ne|body|one)|n[._-]?a|unknown|anonymous|guest|walk[._-]?in)@"


def with_persons(people: pl.DataFrame) -> pl.DataFrame:
    """With each user's `person`, which is one of their keys, and whether their e-mail and phone are placeholders."""
    shared = people.filter(pl.col("email").is_not_null(), pl.col("email").is_duplicated())
    is_crowded = (_count_owners() >= MIN_CROWD) | pl.col("email").first().str.contains(STAND_IN)
    addresses = shared.group_by("email").agg(
        person=pl.min("key"), is_placeholder=is_crowded | pl.col("email_is_placeholder").any()
    )
    people = people.drop("person").join(addresses, on="email", how="left", maintain_order="left")
    is_placeholder = pl.coalesce("is_placeholder", "email_is_placeholder", False)
    is_placeholder |= pl.col("email").str.contains(NO_ADDRESS).fill_null(False)
    people = people.with_columns(
        email_is_placeholder=is_placeholder,
        person=pl.when(~is_placeholder).then("person").fill_null(pl.col("key")),
    )
    people = _with_guests_joined(people)
    phones = people.filter(pl.col("phone").is_not_null(), pl.col("phone").is_duplicated())
    crowded = phones.group_by("phone").agg(pl.n_unique("person")).filter(pl.col("person") >= MIN_CROWD)["phone"]
    is_crowded = pl.col("phone").is_in(crowded.implode()).fill_null(False)
    return people.drop("is_placeholder").with_columns(phone_is_placeholder=is_crowded)


def _with_guests_joined(people: pl.DataFrame) -> pl.DataFrame:
    """Give each guest who turned out to have an account that account's `person`, even if only a phone linked them."""
    if not people["merged_into"].count():
        return people
    of_account = map_values(people["merged_into"], people["key"], people["person"])
    return people.with_columns(person=of_account.fill_null(people["person"]))


def _count_owners() -> pl.Expr:
    """An aggregate: how many people a group seems to be, by its distinct names, or else by its phones."""
    names = pl.col("name").drop_nulls().n_unique()
    return pl.when(names > 0).then(names).otherwise(pl.col("phone").drop_nulls().n_unique())


def crowded_ids(contacts: pl.DataFrame) -> pl.Series:
    """The e-mails that are the id of many people's orders. `contacts` has each way in which a user was described."""
    rows = contacts.filter(pl.col("user_id") == pl.col("email"))
    rows = rows.filter(pl.col("name").is_not_null() | pl.col("phone").is_not_null())
    return (
        rows.group_by("user_id")
        .agg(owners=_count_owners())
        .filter(pl.col("owners") >= MIN_CROWD_UNDER_ONE_ID)["user_id"]
    )


def is_plainly_one_person() -> pl.Expr:
    """An aggregate: whether a group of users is one person beyond doubt."""
    owners = _count_owners()
    is_few_and_unnamed = (owners == 0) & (pl.len() <= MAX_UNNAMED_IDS)
    return (pl.n_unique("person") == 1) & ((owners == 1) | is_few_and_unnamed)


def without_placeholders(people: pl.DataFrame) -> pl.DataFrame:
    """The users, with null in place of each placeholder e-mail and phone."""
    return people.with_columns(
        email=pl.when(~pl.col("email_is_placeholder")).then("email"),
        phone=pl.when(~pl.col("phone_is_placeholder")).then("phone"),
    )
