from contextlib import closing

import polars as pl
import psycopg2
import pytest

from tests import made_up
from tests.pipeline import identity, load
from tests.servers import Postgres
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.reading.warehouse import URL_VARIABLE


def digests(version):
    return {name: table["digest"] for name, table in read_manifest(version)["tables"].items()}


def test_a_folder_of_parts_is_one_table(tmp_path):
    events = made_up.events()
    parts = tmp_path / "in" / "events"
    made_up.write(parts / "day=1", part=events[:1000], _SUCCESS="")
    events[1000:].write_parquet(parts / "part-1.parquet")
    assert digests(load(tmp_path, parts.parent)) == digests(load(tmp_path, events=events))


def test_one_part_shows_how_to_read_the_dates_of_all(tmp_path):
    header = "user_id,item_id,timestamp\n"
    parts = made_up.write(tmp_path / "in" / "events", a=f"{header}a,i,01/02/2026\n", b=f"{header}a,i,13/02/2026\n")
    assert pl.read_parquet(load(tmp_path, parts.parent) / "events.parquet")["timestamp"].dt.month().to_list() == [2, 2]


def test_equal_events_in_one_file_all_count_and_an_overlap_does_not(tmp_path):
    def events(users):
        return "user_id,item_id,timestamp\n" + "".join(f"{user},i,2026-01-01\n" for user in users)

    second = load(tmp_path, after=load(tmp_path, events=events("aab")), mode="append", events=events("aaac"))
    assert read_manifest(second)["tables"]["events"]["notes"] == ["2 rows already loaded", "2 rows added to 3"]


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield f"{server.url}/postgres"


@pytest.fixture
def query(postgres, monkeypatch, tmp_path):
    monkeypatch.setenv(URL_VARIABLE, postgres)
    with closing(psycopg2.connect(postgres)) as database, database, database.cursor() as cursor:
        cursor.execute(
            """CREATE TABLE IF NOT EXISTS sales AS
               SELECT (70000000000000000000 + n % 50)::numeric AS customer, md5((n % 7)::text)::uuid AS product,
                      timestamptz '2026-03-01 00:00+02' + n * interval '1 hour' AS sold, n / 8.0 AS amount
               FROM generate_series(0, 239) n"""
        )

    def query(sql, **options):
        (tmp_path / "events.sql").write_text(sql)
        return load(tmp_path, tmp_path / "events.sql", **options)

    return query


SALES = "SELECT customer AS user_id, product AS item_id, sold AS timestamp, amount AS value FROM sales"


def test_a_universe_loads_from_postgresql_and_appending_a_day_twice_changes_nothing(query):
    first = query(f"{SALES} WHERE sold < '2026-03-10 00:00+02' AND 'a%' LIKE '%';")
    once = query(f"{SALES} WHERE sold >= '2026-03-10 00:00+02'", after=first, mode="append")
    twice = query(f"{SALES} WHERE sold >= '2026-03-10 00:00+02'", after=once, mode="append")
    assert digests(first) != digests(once) == digests(twice) == digests(query(SALES))
    events = pl.read_parquet(twice / "events.parquet")
    assert (events.height, events["value"].max(), str(events["timestamp"].min())) == (
        240,
        29.875,
        "2026-02-28 22:00:00",
    )
    assert identity(twice)["user_id"].max() == "70000000000000000049"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT nothing FROM sales", 'column "nothing" does not exist'),
        (f"{SALES} WHERE false", "returned no rows"),
        (f"{SALES} FOR UPDATE", "read-only transaction"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(query, sql, cause):
    with pytest.raises(BadInput, match=cause):
        query(sql)
