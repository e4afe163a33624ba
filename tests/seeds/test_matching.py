import hashlib
from datetime import datetime

import polars as pl
import pytest

from tests.pipeline import load, match, matched_ids
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.seeds.matching import find_list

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


def email(n):
    return f"made.up{n}+x@gmail.com"


def phone(n):
    return f"+1 202 555 01{n}"


def lines(row, people=WANTED):
    return "".join(f"{row(n)}\n" for n in people)


def in_pairs(row):
    return lines(lambda n: row(n, n + 1), WANTED[::2])


UNTIDY_LISTS = {
    "names and addresses": lines(lambda n: f"Ann Lee <{email(n)}>"),
    "names with no brackets": lines(lambda n: f"Ann Lee {email(n)}"),
    "surnames first": lines(lambda n: f"Lee, Ann <{email(n)}>"),
    "a few surnames first": lines(lambda n: f"Lee, Ann <{email(n)}>" if n == 25 else email(n)),
    "mostly surnames first": lines(lambda n: email(n) if n == 25 else f"Lee, Ann <{email(n)}>"),
    "one line": ", ".join(map(email, WANTED)),
    "one line from a mail program": "; ".join(f'"Lee, Ann" <{email(n)}>' for n in WANTED),
    "one line of ids": ",".join(f"{n:04}" for n in WANTED),
    "two on a line": in_pairs(lambda a, b: f"{email(a)},{email(b)}"),
    "two on a line, under a header": "Email\n" + in_pairs(lambda a, b: f"{email(a)}; {email(b)}"),
    "two on a line, with a space": in_pairs(lambda a, b: f"{email(a)} {email(b)}"),
    "two on a line, after a name": in_pairs(lambda a, b: f"Ann,{email(a)},{email(b)}"),
    "two in a cell": "Name,Email\n" + in_pairs(lambda a, b: f"Ann,{email(a)}; {email(b)}"),
    "two phones in a cell": "Name,Phone\n"
    + lines(lambda n: f"Ann,{phone(n)}", WANTED[2:])
    + f"Bo,{phone(20)}; {phone(21)}",
    "a line of addresses in a table": "Email,Name\n"
    + lines(lambda n: f"{email(n)},Ann", WANTED[3:])
    + ",".join(map(email, WANTED[:3])),
    "e-mails and phones": lines(lambda n: email(n) if n % 2 else phone(n)),
    "an e-mail among phones": "Name,Contact\n" + lines(lambda n: f"Ann,{email(n) if n == 25 else phone(n)}"),
    "a phone among e-mails": "Name,Contact\n" + lines(lambda n: f"Ann,{phone(n) if n == 25 else email(n)}"),
    "an e-mail among ids": "user_id,Name\n" + lines(lambda n: f"{email(n) if n == 25 else f'{n:04}'},Ann"),
    "a hash among e-mails": lines(lambda n: sha(email(n)) if n == 25 else email(n)),
    "dated rows": "Email,Day\n" + lines(lambda n: f"{email(n)},2026-03-25"),
}


@pytest.mark.parametrize("kind", UNTIDY_LISTS)
def test_an_untidy_list_loses_nobody(tmp_path, version, kind):
    seed = tmp_path / "seed.txt"
    seed.write_text(UNTIDY_LISTS[kind])
    assert matched_ids(version, seed) == [f"{n:04}" for n in WANTED]
    assert read_manifest(match(version, seed))["rows"] == len(WANTED)


def unmatched(version, file):
    rows = find_list(file, version / "identity").unmatched
    return rows.select(pl.coalesce(pl.all())).to_series().to_list()


@pytest.mark.parametrize(
    ("text", "strangers"),
    [
        ("+44 7911 123456\n", ["+44 7911 123456"]),
        (f"Phone\n(415) 555 0100\n{phone(20)}\n(415) 555 0101\n", ["(415) 555 0100", "(415) 555 0101"]),
        (f"{email(20)}\n+44 7911 123456\n", ["+44 7911 123456"]),
        (f"{email(20)}, new@example.org, typo@example\n", ["new@example.org", "typo@example"]),
        (f"Name,Email\nAnn Lee,{email(20)}\nBo Ng,\n", ["Bo Ng"]),
        ("cus_a1\ncus_b2\n0020\n", ["cus_a1", "cus_b2"]),
        ("alice\nbob\n0020\n", ["alice", "bob"]),
    ],
)
def test_whoever_is_not_found_is_shown(tmp_path, version, text, strangers):
    seed = tmp_path / "seed.txt"
    seed.write_text(text)
    assert unmatched(version, seed) == strangers


def test_a_phone_is_unmatched_in_a_universe_without_phones(tmp_path):
    version = load(tmp_path, users="user_id\nu1\nu2")
    assert unmatched(version, write(tmp_path, "", phone, [20])) == [phone(20)]
    assert unmatched(version, write(tmp_path, "Customer ID,Phone\n", lambda n: f"u{n},{phone(20)}", [1, 3])) == ["u3"]


def test_several_ids_on_each_line_all_count(tmp_path):
    version = load(tmp_path, users="user_id\n" + lines(lambda n: f"u{n}"))
    seed = write(tmp_path, "", lambda n: f"u{n},u{n + 1}", WANTED[::2])
    assert matched_ids(version, seed) == [f"u{n}" for n in WANTED]


def test_a_long_line_in_a_long_list_is_all_counted(tmp_path, version):
    long_line = ",".join([*(f"{n}@example.net" for n in range(1488)), *map(email, WANTED)])
    seed = write(tmp_path, "email\n", lambda n: long_line if n == 7000 else f"{n}@example.org", range(20_001))
    summary = read_manifest(match(version, seed))
    assert (summary["rows"], summary["matched"], len(summary["columns"])) == (21_500, 12, 1)


@pytest.mark.parametrize(("name", "algorithm"), [("MD5", hashlib.md5), ("SHA-1", hashlib.sha1)])
@pytest.mark.parametrize("header", ["", "Email\n"])
def test_other_hashes_are_named_even_on_an_opt_out_list(tmp_path, version, name, algorithm, header):
    seed = write(tmp_path, header, lambda n: algorithm(email(n).encode()).hexdigest())
    with pytest.raises(BadInput, match=f"holds {name} hashes"):
        match(version, seed, at_least=0)


def test_excel_serials_are_dates_but_years_are_not(tmp_path, version):
    seed = write(tmp_path, "Email,Order date\n", lambda n: f"{email(n)},46106")
    assert set(pl.read_parquet(match(version, seed) / "people.parquet")["date"]) == {datetime(2026, 3, 25)}
    seed = write(tmp_path, "Email,Member since\n", lambda n: f"{email(n)},2019")
    assert "date" not in read_manifest(match(version, seed))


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
        tmp_path, "Phone,Country/Region\n", lambda n: f"020 7946 000{n},UK" if n < 4 else f"202-555-010{n},", range(10)
    )
    assert len(matched_ids(version, seed)) == 10
