"""Which users are one person: all those with one e-mail address, unless that is a placeholder."""

import polars as pl

from workers.reading.values import looked_up

# So many names or phones under one address, or so many persons under one phone, make it a till's or a form's default.
MANY = 8
# Where the address is the id, a customer's own spellings of their name add up too.
MANY_UNDER_ONE_ID = 20
NO_ADDRESS = r"^(no[._-]?(e?[._-]?mail|reply)|do[._-]?not[._-]?reply|keine[._-]?e?[._-]?mail)@"
# These could be someone's name, so one record alone may have them.
STAND_IN = r"^(no[._-]?(ne|body|one)|n[._-]?a|unknown|anonymous|guest|walk[._-]?in)@"


def with_persons(people: pl.DataFrame) -> pl.DataFrame:
    """With each user's `person`, which is one of their keys, and whether their e-mail and phone are placeholders."""
    shared = people.filter(pl.col("email").is_not_null(), pl.col("email").is_duplicated())
    is_crowded = (_owners() >= MANY) | pl.col("email").first().str.contains(STAND_IN)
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
    crowded = phones.group_by("phone").agg(pl.n_unique("person")).filter(pl.col("person") >= MANY)["phone"]
    is_crowded = pl.col("phone").is_in(crowded.implode()).fill_null(False)
    return people.drop("is_placeholder").with_columns(phone_is_placeholder=is_crowded)


def _with_guests_joined(people: pl.DataFrame) -> pl.DataFrame:
    """A guest who turned out to have an account is that person, even if only a phone showed it."""
    if not people["merged_into"].count():
        return people
    of_account = looked_up(people["merged_into"], people["key"], people["person"])
    return people.with_columns(person=of_account.fill_null(people["person"]))


def _owners() -> pl.Expr:
    """Of a group of rows: how many people they seem to be about. One name with many phones is one."""
    names = pl.col("name").drop_nulls().n_unique()
    return pl.when(names > 0).then(names).otherwise(pl.col("phone").drop_nulls().n_unique())


def crowded_ids(contacts: pl.DataFrame) -> pl.Series:
    """The e-mails that are the id of many people's orders. `contacts` has each way in which a user was described."""
    rows = contacts.filter(pl.col("user_id") == pl.col("email"))
    rows = rows.filter(pl.col("name").is_not_null() | pl.col("phone").is_not_null())
    return rows.group_by("user_id").agg(owners=_owners()).filter(pl.col("owners") >= MANY_UNDER_ONE_ID)["user_id"]


def is_plainly_one_person() -> pl.Expr:
    """Of a group of users. A handful of ids under one address needs no name to show it."""
    return (pl.n_unique("person") == 1) & ((_owners() == 1) | ((_owners() == 0) & (pl.len() <= 3)))


def without_placeholders(people: pl.DataFrame) -> pl.DataFrame:
    return people.with_columns(
        email=pl.when(~pl.col("email_is_placeholder")).then("email"),
        phone=pl.when(~pl.col("phone_is_placeholder")).then("phone"),
    )
