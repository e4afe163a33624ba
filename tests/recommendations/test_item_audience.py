import numpy as np
import polars as pl
from django.urls import reverse

from audiences.expansions.models import Audience
from audiences.serving.models import LiveEvent
from tests import buyers, made_up
from tests.exports.test_export import download
from workers.universe.directory import directory


def test_it_keeps_buyers_of_similar_items_and_leaves_out_who_has_or_blocked_it(tmp_path, people, universe, serve, work):
    """The new item is like i0. Users 1 and 2 bought it, 3 and 4 blocked it, 5 blocked its brand, and 6 only saw it.

    7 and 8 have lifted their blocks.
    """
    shop = buyers.Shop.draw(600)
    tables = shop.tables()
    items = pl.concat([tables["items"], pl.DataFrame({"item_id": ["new"], "category": ["c0"]})])
    is_alike = pl.col("item_id").is_in(["i0", "new"])
    tables["items"] = items.with_columns(brand=pl.when(is_alike).then(pl.lit("ours")).otherwise("item_id"))
    acts = [(1, "new", "purchase"), (3, "new", "hide"), (5, "i0", "block_brand"), (6, "new", "view")]
    acts += [(7, "new", "block"), (8, "i0", "block_brand")]
    tables["events"] = pl.concat([tables["events"], *(buyers.events([user], [1], *act) for user, *act in acts)])
    serve(buyers.build(tmp_path, tables))
    for user_id, event in {"u0002": "purchase", "u0004": "block", "u0007": "unblock", "u0008": "unblock_brand"}.items():
        person = directory(universe.identity.path).person(user_id)
        LiveEvent.objects.create(universe=universe, person=person, item_id="new", event=event, at=universe.created_at)

    people.owner.post(reverse("item-audience", args=[universe.pk]), {"item": "new", "size": "100%"})
    assert work().status == "done"
    listed = [made_up.number(row["user_id"]) for row in download(people.owner, Audience.objects.get())]
    assert set(range(600)) - set(listed) == {1, 2, 3, 4, 5}
    prospects = {6, *np.flatnonzero(shop.total((pl.col("item") == 0).sum()))} - {1, 2, 3, 4, 5}
    assert set(listed[: len(prospects)]) == prospects
