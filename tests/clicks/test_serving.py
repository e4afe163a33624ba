import zlib
from datetime import UTC, timedelta

import numpy as np
import polars as pl
import psutil
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.api.serving import RecommendIn
from audiences.clicks import lifecycle
from audiences.clicks.models import Ranker, Served, Trial
from audiences.clicks.training_log import write_logs
from audiences.serving import processes
from audiences.serving.live_events import IS_BLOCK, LATEST_EVENTS
from audiences.serving.models import LiveEvent
from audiences.serving.visitors import Visitor
from audiences.upkeep.retention import expire_logs
from tests import made_up_clicks, pipeline
from workers.core.manifest import read_manifest
from workers.features.stages import MAKE_TRAINING_SET, LogInput
from workers.features.training_set import TrainingSet
from workers.universe.meanings import BLOCKS, UNBLOCKS, is_block, is_unblock

NOW = (made_up_clicks.START + timedelta(days=45)).replace(tzinfo=UTC)


def logged(answer):
    served = Served.objects.get(request_id=answer["request_id"])
    rows = np.frombuffer(zlib.decompress(served.features), np.float32).reshape(len(served.items), -1)
    return rows[np.argsort(served.items)]


def test_served_features_equal_the_training_ones_and_make_the_next_training_set(shop, trained, universe, tmp_path):
    request = made_up_clicks.tables()["impressions"][-4:].sort("item_id")
    asked = {
        "user_id": request["user_id"][0],
        "items": request["item_id"].to_list(),
        "context": {"device": request["context_device"][0]},
    }
    answer = shop("score", timestamp=request["timestamp"][0], **asked)
    assert logged(answer) == pytest.approx(TrainingSet.load(trained.source).features.dense[-4:], abs=1e-5, nan_ok=True)

    def visit(user_id, minutes, clicked):
        at = NOW + timedelta(minutes=minutes)
        answer = shop("score", user_id=user_id, items=["i1", "i2", "i3"], timestamp=at, context={"device": "phone"})
        about = {
            "user_id": user_id,
            "request_id": answer["request_id"],
            "timestamp": at,
            "context": {"device": "phone"},
        }
        events = [{"item_id": f"i{n}", "event": "impression", **about} for n in (1, 2, 3)]
        shop("live-events", events=[*events, {"item_id": clicked, "event": "click", **about}])
        return answer

    visits = [visit(user_id, minutes, "i2") for user_id in ("newcomer", "u0007") for minutes in (0, 1, 3)]
    assert visits[0]["scores"] == visits[1]["scores"] != visits[2]["scores"]

    log = LogInput(trained.version, trained.version / "identity", write_logs(universe, tmp_path / "live"))
    inputs = {"log": log, "vectors_until": "2026-03-31T00:00"}

    def live_rows():
        folder = pipeline.stage(MAKE_TRAINING_SET, tmp_path, **inputs)
        data = TrainingSet.load(folder)
        dense = pl.DataFrame(data.features.dense[-18:], data.schema.dense, orient="row").select(
            pl.exclude("^vector: .*$")
        )
        return read_manifest(folder)["as_served"], data.labels[-18:, 0].sum(), dense.sort(pl.all())

    count, clicked, as_served = live_rows()
    assert (count, clicked) == (18, 6)
    file = log.live.path / "served.parquet"
    pl.read_parquet(file).with_columns(features=pl.lit(None, pl.Binary)).write_parquet(file)
    count, _, worked_out = live_rows()
    assert count == 0
    assert worked_out.to_numpy() == pytest.approx(as_served.to_numpy(), abs=1e-5, nan_ok=True)


def test_forget_reaches_both_logs_and_nothing_more_is_kept(shop, people, universe, work):
    def visit():
        for user_id in ("u0007", "newcomer", "u0008"):
            assert len(shop("score", user_id=user_id, items=["i1"])["scores"]) == 1
            shop("live-events", events=[{"user_id": user_id, "item_id": "i1", "event": "view"}])
        return LiveEvent.objects.count(), Served.objects.count()

    assert visit() == (3, 3)
    assert "u0007" not in str([*LiveEvent.objects.values(), *Served.objects.values()])
    people.owner.post(reverse("privacy", args=[universe.pk]), {"people": "u0007@example.com\nnewcomer"})
    assert work().status == "done"
    assert (LiveEvent.objects.count(), Served.objects.count()) == (1, 1)
    [process] = [child for child in psutil.Process().children() if "workers.core.model_process" in child.cmdline()]
    processes.sweep()
    assert not process.is_running()
    assert visit() == (2, 2)


def test_logs_expire_and_blocks_do_not(shop):
    names = ("view", "Block Artist", "unblock_artist", "unblock")
    shop("live-events", events=[{"user_id": 7, "item_id": "i1", "event": name} for name in names])
    expire_logs()
    assert LiveEvent.objects.update(received_at=timezone.now() - timedelta(days=31)) == 4
    expire_logs()
    assert {event.event for event in LiveEvent.objects.all()} == {"block_artist", "unblock_artist", "unblock"}


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("score", {"user_id": "a", "items": []}, "items: List should have at least 1"),
        ("score", {"user_id": "a", "items": ["i"] * 1001}, "at most 1000"),
        ("score", {"user_id": "a", "items": ["i"], "contxt": {}}, "contxt"),
        (
            "live-events",
            {"events": [{"user_id": "a", "item_id": "i", "event": "view", "timestamp": "2070-01-01"}]},
            "future",
        ),
    ],
)
def test_bad_requests_name_their_cause(shop, path, body, cause):
    assert cause in shop(path, **body)["detail"]
    assert not LiveEvent.objects.exists()


def test_a_trial_keeps_each_user_on_one_side_and_ends_with_a_promotion(shop, people, universe):
    old = shop.ranker
    new = Ranker.objects.create(universe=universe, model="lr", folder=shop.ranker.folder)
    people.owner.post(reverse("start-trial", args=[new.pk]), {"percent": 50})
    sides = {}
    events = []
    for user in [*range(120), *range(20)]:
        answer = shop("score", user_id=f"u{user:04}", items=["i1", "i2", "i3"])
        assert sides.setdefault(user, answer["ranker_id"]) == answer["ranker_id"]
        about = {"user_id": f"u{user:04}", "request_id": answer["request_id"]}
        events += [{"item_id": f"i{n}", "event": "impression", **about} for n in (1, 2, 3)]
        clicked = ["i1", "i2"] if answer["ranker_id"] == new.pk else ["i1"]
        events += [{"item_id": item_id, "event": "click", **about} for item_id in clicked]
    shop("live-events", events=events)
    assert "the challenger is better" in people.owner.get(reverse("rankers", args=[universe.pk])).text
    people.owner.post(reverse("delete-ranker", args=[new.pk]))

    people.owner.post(reverse("promote-ranker", args=[new.pk]))
    assert (Ranker.promoted(universe), Trial.objects.get().result["lift"]) == (new, pytest.approx(1))
    assert lifecycle.roll_back(universe, people.owner.account) == old == Ranker.promoted(universe)


def test_answers_name_what_may_be_a_slip(shop):
    events = [{"user_id": 7, "item_id": "i1", "event": name} for name in ("clik", "click", "block_brand")]
    assert shop("live-events", events=events)["unknown_events"] == ["clik"]
    answer = shop("score", user_id=7, items=["i1"], context={"devise": "phone", "device": "phone"})
    assert answer["unused_context"] == ["context_devise"]


def test_a_block_and_its_lifting_are_found_behind_a_long_batch_of_the_same_moment(shop, universe):
    names = ["block", "view", "unblock", *["shown"] * (LATEST_EVENTS + 5)]
    shop("live-events", events=[{"user_id": "u0007", "item_id": "i1", "event": name} for name in names])
    universe.refresh_from_db()
    events = Visitor.of(universe, "u0007", older_too=True).events
    assert [event["event"] for event in events[:4]] == names[:4]


def test_the_values_that_the_api_reference_fills_in_are_accepted(shop, people, universe):
    reference = people.owner.get("/api/openapi.json").json()

    def schema(part):
        return reference["components"]["schemas"][part["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]

    for call in ("score", "live-events"):
        operation = reference["paths"][f"/api/universes/{{pk}}/{call}"]["post"]
        answer = shop(call, **schema(operation["requestBody"])["example"])
        assert answer.keys() == schema(operation["responses"]["200"])["properties"].keys()
    operation = reference["paths"]["/api/universes/{pk}/recommend"]["post"]
    assert RecommendIn(**schema(operation["requestBody"])["example"])
    assert "items" in schema(operation["responses"]["200"])["properties"]

    for call in ("rankers", "recommender"):
        body = reference["paths"][f"/api/universes/{{pk}}/{call}"]["post"]["requestBody"]
        fields = body["content"]["multipart/form-data"]["schema"]["properties"]
        assert shop(call, **{name: field["example"] for name, field in fields.items()})["status"] == "queued"


def test_the_database_takes_the_same_events_for_blocks_as_the_models_do(universe):
    names = [*BLOCKS, *UNBLOCKS, "block_artist", "unblock_artist", "blockbuster", "unblocked", "ad_block_on", "view"]
    LiveEvent.objects.bulk_create(LiveEvent(universe=universe, at=NOW, event=name) for name in names)
    found = {event.event for event in LiveEvent.objects.filter(IS_BLOCK)}
    assert found == {name for name in names if is_block(name) or is_unblock(name)}


def test_a_revoked_right_or_token_is_refused_on_the_next_request(shop, people):
    view = {"user_id": "u0007", "item_id": "i1", "event": "view"}
    assert shop("live-events", events=[view])["received"] == 1
    people.grant.update(serve=False)
    assert "lacks the “serve” right" in shop("live-events", events=[view])["detail"]
    people.owner.account.tokens.all().delete()
    assert shop("live-events", events=[view])["detail"] == "Unauthorized"
