"""All that an account may see of one person. Each part needs the right that gives the same facts elsewhere."""

from typing import Any

import polars as pl

from audiences.core.accounts.models import Account
from audiences.expansions.models import Audience
from audiences.recommendations.serving import recommend, recommender_of
from audiences.serving.processes import model_process
from audiences.universes import access
from audiences.universes.customers import customers_of
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.exports.members import contactable
from workers.exports.naming import named
from workers.privacy.lookup import look_up
from workers.segments.customers import Customers
from workers.segments.person import orders_of, outlook_of, profile_of, titles_of
from workers.segments.served import NEIGHBOURS, NeighboursRequest, NeighboursSetup
from workers.universe.identity import read_identity
from workers.universe.sensitive.policy import Policy

PICKS = 6
SIMILAR = 8
# More than are listed, since some will have opted out or been forgotten.
SEARCHED = 500
MAX_AUDIENCES = 50


def describe(account: Account, universe: Universe, user: dict[str, Any]) -> Summary:
    """`user` is a row of the identity table. A part is None if the account lacks its right, or it is not there yet."""
    customers = customers_of(universe)
    records = customers.records
    keys = read_identity(customers.identity).filter(person=user["person"])["key"].to_list()
    rights = access.rights(account, universe)
    sees_lists = "export" in rights
    return {
        "user_id": user["user_id"],
        "orders": orders_of(records, keys),
        "predictions": outlook_of(customers, keys),
        "picks": _picks(universe, customers, user["user_id"]) if "serve" in rights else None,
        "similar": _similar(universe, customers, keys) if sees_lists else None,
        "audiences": _audiences(account, universe, keys) if sees_lists else None,
        "profile": profile_of(records, keys),
        "consent": _consent(customers, user),
    }


def _picks(universe: Universe, customers: Customers, user_id: str) -> list[Summary] | None:
    if not recommender_of(universe):
        return None
    # A request that explains is not logged as if the person had been shown its items.
    items = recommend(universe, user_id, PICKS, context={}, explain=True)["items"]
    titles = titles_of(customers.records, items)
    return [{"item_id": item, "title": titles[item]} for item in items]


def _similar(universe: Universe, customers: Customers, keys: list[int]) -> list[Summary] | None:
    build = universe.build
    # An earlier build may find people alike by what has since been marked sensitive.
    if not build or Policy.of(build.settings) != universe.policy:
        return None
    setup = NeighboursSetup(build.folder.location, universe.policy)
    process = model_process(("neighbours", universe.pk), NEIGHBOURS, setup)
    found = pl.Series("key", process.ask(NeighboursRequest(keys, SEARCHED)).keys, pl.UInt32)
    persons = customers.persons
    is_in_latest_data = persons.of(found) < persons.count
    others = found.to_frame().filter(is_in_latest_data).filter(~pl.col("key").is_in(keys))
    nearest = contactable(others, customers.identity).head(SIMILAR)
    own_ids = named(nearest, customers.identity, "ids")["user_id"]
    theirs = persons.of(nearest["key"])
    listed = named(nearest, customers.identity, "contacts").drop("key")
    return listed.with_columns(
        is_hashed=pl.col("user_id") != own_ids,
        orders=pl.Series(customers.orders()[theirs]).cast(int),
        spend=pl.Series(customers.spend()[theirs]).round(2) if customers.has_amounts else None,
    ).to_dicts()


def _audiences(account: Account, universe: Universe, keys: list[int]) -> Summary:
    """Of the newest audiences that were `checked`, those that they are `in`."""
    readable = access.readable(account, Audience).filter(universe=universe).select_related("folder")
    newest = list(readable[:MAX_AUDIENCES])
    found = [one for one in newest if one.people()["key"].is_in(keys).any()]
    return {
        "in": [{"id": one.pk, "name": one.name} for one in found],
        "checked": len(newest),
        "unchecked": readable.count() - len(newest),
    }


def _consent(customers: Customers, user: dict[str, Any]) -> list[Summary]:
    """For each of their user ids. Someone else's e-mail may be spelt like one of these, and is left out."""
    own_ids = read_identity(customers.identity).filter(person=user["person"])["user_id"].to_list()
    return [one for one in look_up(customers.identity, user["user_id"])["users"] if one["user_id"] in own_ids]
