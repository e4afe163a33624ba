import csv
from hashlib import sha256

import polars as pl
import pytest

from tests import pipeline
from workers.core.errors import BadInput
from workers.exports.formats import render_csv
from workers.exports.size import Size
from workers.universe.identity import Identity


def download(client, audience, **query):
    response = client.get(f"/audiences/{audience.pk}/download/", query)
    return list(csv.DictReader(response.getvalue().decode().splitlines()))


@pytest.mark.parametrize(("text", "people"), [("50", 50), ("1,500", 1000), ("5%", 50), ("0,25 %", 3), ("0.001%", 1)])
def test_sizes(text, people):
    assert Size.parse(text).of(1000) == people


@pytest.mark.parametrize("text", ["", "0", "-5", "101%", "0%", "1.5", "nan%", "many"])
def test_bad_sizes(text):
    with pytest.raises(BadInput, match="is not a size"):
        Size.parse(text)


def test_a_cell_never_becomes_a_formula():
    members = pl.DataFrame({"user_id": ["=1+1", "@x", "-2+3", "-7", "+15550100", "a=b"]})
    assert b"".join(render_csv(members)).split() == b"user_id '=1+1 '@x '-2+3 -7 +15550100 a=b".split()


def test_any_size_is_the_top_of_one_ranking(people, audience):
    everyone = download(people.owner, audience, size="100%")
    assert len(everyone) == 241 - 20 - 1
    assert [int(row["rank"]) for row in everyone] == list(range(1, 221))
    assert download(people.owner, audience) == everyone[:22]
    assert "u0100" not in {row["user_id"] for row in everyone}


def test_whoever_opts_out_later_leaves_an_older_audience(people, audience, planted, stored, tmp_path):
    best, second = (row["user_id"] for row in download(people.owner, audience, size=2))
    reloaded = pipeline.load(tmp_path, after=planted.version, users=f"user_id,opt_out\n{best},yes\n")
    audience.universe.identity = stored(reloaded / "identity")
    audience.universe.save()
    assert download(people.owner, audience, size=1)[0]["user_id"] == second


def test_contacts_come_only_when_asked_for(people, audience):
    assert list(download(people.owner, audience)[0]) == ["user_id", "rank", "score"]
    first = download(people.owner, audience, contacts="on")[0]
    assert first["email"] == f"{first['user_id']}@example.com"


def test_an_id_that_is_an_e_mail_is_hashed_for_those_without_the_contacts_right(
    people, audience, planted, stored, tmp_path
):
    best = download(people.owner, audience, size=1)[0]["user_id"]
    known = Identity.read(planted.version / "identity")
    known.with_people(known.people.with_columns(user_id="email")).write(tmp_path / "renamed")
    audience.universe.identity = stored(tmp_path / "renamed")
    audience.universe.save()
    assert download(people.owner, audience, size=1)[0]["user_id"] == f"{best}@example.com"
    people.grant.update(contacts=False)
    assert download(people.owner, audience, size=1)[0]["user_id"] == sha256(f"{best}@example.com".encode()).hexdigest()
    assert "@example.com" not in people.owner.get(audience.get_absolute_url()).text
