import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import made_up, made_up_clicks
from tests.running import Product
from tests.servers import free_port
from tests.waiting import wait_for

TRAIN = ("train", "shop", "--no-lookalike-vector", "--model")


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("ranking"))
    product("load", "shop", made_up.write(product.folder / "shop", **made_up_clicks.tables()))
    return product


def test_rank_keeps_the_candidates_order_and_scores_strangers_too(product):
    assert "Item popularity" in product(*TRAIN, "gbdt").stdout
    rows = ["User ID;item_id;note", "u0001;i2;=1+1", "u0001;i1;", "nobody;nothing;x"]
    (product.folder / "candidates.csv").write_text("\n".join(rows))
    assert "context_device" in product("rank", "shop", "candidates.csv", "--out", "scores.csv").stdout
    other, own, unknown = csv.DictReader((product.folder / "scores.csv").read_text().splitlines())
    assert (other["item_id"], other["note"], unknown["User ID"]) == ("i2", "'=1+1", "nobody")
    assert float(own["score"]) > 2 * float(other["score"]) > 0 < float(unknown["score"])
    refused = product("rank", "shop", "candidates.csv", "--out", "no.csv", "--model", "din", check=False)
    assert "no din ranker" in refused.stderr


def test_by_default_a_ranker_gets_vectors_from_earlier_events_and_todays_profiles(product):
    product("train", "shop", "--model", "lr")
    [(log,)] = product.query("SELECT log FROM audiences_job ORDER BY id DESC LIMIT 1")
    assert "Learning from profiles" in log
    assert "without lookalike vectors" not in log


@pytest.mark.release
def test_processes_and_machines_train_as_one_does(product):
    def auc(*options):
        return float(product(*TRAIN, "dnn", *options).stdout.split("This ranker")[1].split()[0])

    alone = auc()
    assert auc("--processes", 2) == pytest.approx(alone, abs=0.015)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(auc, "--machines", 2, "--rendezvous", f"127.0.0.1:{free_port()}")
        wait_for(lambda: product.query("SELECT 1 FROM audiences_job WHERE status = 'running'"))
        product("assist", "shop", "--machine", 1)
    assert first.result() == pytest.approx(alone, abs=0.015)
