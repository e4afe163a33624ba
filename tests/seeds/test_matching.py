import hashlib

import polars as pl
import pytest

from tests.pipeline import load, match, matched_ids
from workers.errors import BadInput
from workers.manifest import read_manifest

WANTED = range(20, 32)


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    rows = [f"{n:04},made.up{n}+x@gmail.com,+120255501{n:02}" for n in range(100)]
    return load(tmp_path_factory.mktemp("people"), users="\n".join(["user_id,email,phone", *rows]))


def write(tmp_path, header, row, people=WANTED, footer=""):
    path = tmp_path / "seed.csv"
    path.write_text(header + "".join(f"{row(n)}\n" for n in people) + footer)
    return path


LISTS = {
    "ids": ("user_id\n", lambda n: f"{n:04}"),
    "ids without a header": ("", lambda n: f"{n:04}"),
    "ids without their zeros": ("id\n", str),
    "ids beside numbers that are ids too": ("Orders,Customer ID\n", lambda n: f"{n + 40},{n:04}"),
    "e-mails in capitals": ("", lambda n: f" MADE.UP{n}+X@GMAIL.COM "),
    "e-mails under a title": ("Best customers\n\nName,Mail\n", lambda n: f"x,made.up{n}+x@gmail.com"),
    "another system's numbers": ("id,Email\n", lambda n: f"{n + 40:04},made.up{n}+x@gmail.com"),
    "the owner's e-mail too": ("Contact owner,Email\n", lambda n: f"made.up1+x@gmail.com,made.up{n}+x@gmail.com"),
    "a cell that reads like a header": ("email,role\n", lambda n: f"made.up{n}+x@gmail.com,user"),
    "id or else e-mail": ("user_id,email\n", lambda n: f",made.up{n}+x@gmail.com" if n % 2 else f"{n:04},"),
    "ids among e-mails": ("", lambda n: f"made.up{n}+x@gmail.com" if n % 2 else f"{n:04}"),
    "local phones": ("Mobile\n", lambda n: f"(202) 555-01{n}"),
    "e-mail or else phone": ("a,b\n", lambda n: f"made.up{n}+x@gmail.com," if n % 2 else f",+1 202 555 01{n}"),
    "hashed for Google": ("# A note\nEmail\n", lambda n: sha(f"madeup{n}@gmail.com")),
    "hashed for Meta": ("phone\n", lambda n: sha(f"120255501{n}").upper()),
}


@pytest.mark.parametrize("kind", LISTS)
def test_every_kind_of_list_finds_the_same_people(tmp_path, version, kind):
    seed = write(tmp_path, *LISTS[kind])
    assert matched_ids(version, seed) == [f"{n:04}" for n in WANTED]
    assert read_manifest(match(version, seed))["rows"] == len(WANTED)


def test_repeats_and_strangers_are_counted_but_not_a_footer(tmp_path, version):
    seed = write(tmp_path, *LISTS["ids"], people=[555, *WANTED, 20, 777], footer="\nExported by a shop\n")
    summary = read_manifest(match(version, seed))
    assert (summary["rows"], summary["matched"], summary["unmatched"]) == (15, 12, 2)


def test_dropped_zeros_are_not_guessed_between_two_users(tmp_path):
    version = load(tmp_path, users="\n".join(["user_id", "07", "007", *(f"0{n}" for n in WANTED)]))
    assert matched_ids(version, write(tmp_path, "user_id\n7\n", str)) == [f"0{n}" for n in WANTED]


@pytest.mark.parametrize(
    ("header", "row", "people", "cause"),
    [
        ("user_id\n", str, range(9), "Only 9 .* at least 10"),
        ("email\n", lambda n: f"{n}@example.org", WANTED, "None of the 12 rows"),
        ("user_id\n", lambda n: f"7.000{n}E+12", WANTED, "rounded the ids"),
        ("age\n", str, WANTED, "name that column user_id"),
        ("Record ID,Email\n", lambda n: f"{n},{n}@example.org", WANTED, "name that column user_id"),
    ],
)
def test_a_useless_seed_is_refused_with_its_cause(tmp_path, version, header, row, people, cause):
    with pytest.raises(BadInput, match=cause):
        match(version, write(tmp_path, header, row, people))


def test_a_persons_orders_add_up_to_their_value_but_a_repeated_row_does_not(tmp_path, version):
    orders = '0020,"$1,000.50",2026-01-05\n0020,"$1,000.50",2026-01-05\n'
    seed = write(tmp_path, "user_id,Total Spent,Created\n" + orders, lambda n: f"{n:04},{n},2026-02-01")
    best = pl.read_parquet(match(version, seed) / "people.parquet").sort("value").row(-1, named=True)
    assert (best["value"], best["date"].month) == (1020.5, 1)


def test_a_phone_is_read_in_its_rows_country_else_the_universes(tmp_path):
    rows = [f"{n},+44207946000{n}" for n in range(4)] + [f"{n},+1202555010{n}" for n in range(4, 10)]
    version = load(tmp_path, users="\n".join(["user_id,phone", *rows]))
    seed = write(
        tmp_path, "Phone,Country\n", lambda n: f"020 7946 000{n},UK" if n < 4 else f"202-555-010{n},", range(10)
    )
    assert len(matched_ids(version, seed)) == 10
