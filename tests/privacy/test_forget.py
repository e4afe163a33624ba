import gzip
import io
import shutil
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.core.audit import AuditEntry
from audiences.universes.models import Universe
from tests import made_up, pipeline
from tests.exports.test_export import download
from tests.reading.test_cells import zipped
from tests.running import ROOT, Product
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.privacy.stages import ERASE

DETAILS = (b"u0084", b"u0084@example.com", b"12025550184")


def contents(raw):
    """A file's bytes, and those of whatever is packed inside it."""
    yield raw
    if raw.startswith(b"PAR1"):
        yield str(pl.read_parquet(raw).rows()).encode()
    elif raw.startswith(b"\x1f\x8b"):
        yield from contents(gzip.decompress(raw))
    elif raw.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            for name in archive.namelist():
                yield from contents(archive.read(name))


def traces(home, ignoring=(), details=DETAILS):
    files = [path for path in home.rglob("*") if path.is_file() and path not in ignoring]
    return [path for path in files if any(d in text.lower() for text in contents(path.read_bytes()) for d in details)]


@pytest.fixture
def other_tests_files(settings):
    return set(settings.MEDIA_ROOT.rglob("*"))


def test_after_forget_a_person_is_nowhere_under_the_home(other_tests_files, people, universe, audience, work, settings):
    posts = "user_id,text\nu0001,write to U0084@example.com or call +12025550184\nu0084,my own words\n"
    tables = SimpleUploadedFile("shop.zip", zipped(**{"users.csv": made_up.users().write_csv(), "posts.csv": posts}))
    people.owner.post(reverse("load-universe", args=[universe.pk]), {"tables": tables, "mode": "keep"})
    seed = SimpleUploadedFile("u0084.csv.gz", gzip.compress(made_up.users()[70:90].write_csv().encode()))
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": seed})
    refused = SimpleUploadedFile("events.csv", b"user_id,item_id,value\na,i,u0084@example.com\n")
    people.owner.post(reverse("load-universe", args=[universe.pk]), {"tables": refused, "mode": "keep"})
    assert "cells like “[e-mail]”" in work().error
    assert "u0084" in str(download(people.owner, audience, size="100%"))
    assert len(traces(settings.HOME, other_tests_files)) >= 5

    people.owner.post(reverse("privacy", args=[universe.pk]), {"people": "(202) 555-0184"})
    assert work().outcome.startswith("Customers erased: 1.")
    assert traces(settings.HOME, other_tests_files) == []
    assert "u0084" not in str(download(people.owner, audience, size="100%"))
    version = Universe.objects.get().latest_version.folder
    assert pl.read_parquet(version.path / "posts.parquet")["text"].to_list() == ["write to  or call "]
    assert version.summary["tables"]["events"]["rows"] == 2880 - 12


def erase(version, *people):
    (version.parent / "people.txt").write_text("\n".join(people))
    return pipeline.stage(
        ERASE,
        version.parent,
        file=version.parent / "people.txt",
        holdings={"identity": version / "identity", "versions": [version]},
    )


def test_no_reload_brings_them_back_or_gives_their_key_away(tmp_path):
    version = pipeline.load(tmp_path, users="user_id,email\n1,a@x.com\n2,b@x.com\n")
    last = pipeline.identity(version).row(-1, named=True)
    tables = {
        "users": f"user_id,email\n1,a@x.com\n2,b@x.com\n3,c@x.com\nnew,{last['email']}\n",
        "edges": "source,target\n1,2\nnew,3\n3,4\n",
    }
    reloaded = pipeline.load(tmp_path, after=erase(version, last["user_id"]), **tables)
    people = pipeline.identity(reloaded)
    assert set(people["user_id"]) == {"1", "2", "3", "4"} - {last["user_id"]}
    assert last["key"] not in people["key"]
    assert read_manifest(reloaded)["tables"]["edges"]["notes"] == ["2 rows left out: the person asked to be forgotten"]


def test_erasure_never_guesses(tmp_path):
    with pytest.raises(BadInput, match="nothing was erased"):
        erase(pipeline.load(tmp_path, users="user_id\n007\n"), "7")


def test_a_forgotten_address_does_not_return_on_another_user_or_in_a_post(tmp_path):
    erased = erase(pipeline.load(tmp_path, users="user_id\n1\n2\n"), "a@x.com", "nobody")
    assert read_manifest(erased)["unknown"] == 2
    reloaded = pipeline.load(
        tmp_path, after=erased, users="user_id,email\n1,a@x.com\n2,\n", posts="user_id,text\n2,ask A@x.com.\n"
    )
    assert pipeline.identity(reloaded)["email"].count() == 0
    assert pl.read_parquet(reloaded / "posts.parquet")["text"].item() == "ask ."


def test_a_build_of_those_who_are_left_expands(planted, tmp_path):
    version = tmp_path / "version"
    shutil.copytree(planted.version, version)
    [left] = (path.parent for path in erase(version, "u0084").rglob("members.parquet"))
    ranked = pipeline.ranked_ids(version, pipeline.expand(version, pipeline.build(left), range(0, 80, 4)))
    assert (len(ranked), "u0084" in ranked) == (made_up.USERS - 20, False)


@pytest.mark.parametrize("written", ["+1 202 555 0184", "(202) 555-0184", "202.555.0184", "001 202 555 0184"])
def test_a_phone_is_taken_out_of_posts_however_it_is_spaced(tmp_path, written):
    tables = {
        "users": "user_id,phone\n1,+12025550184\n2,\n",
        "posts": f"user_id,text\n2,ring {written} 3 times in 2026\n",
    }
    erased = erase(pipeline.load(tmp_path, **tables), "1")
    for version in (erased / "version-0", pipeline.load(tmp_path, after=erased, **tables)):
        text = pl.read_parquet(version / "posts.parquet")["text"].item()
        assert "555" not in text
        assert text.endswith(" 3 times in 2026")


KILLED = """
import os, signal, sys
from workers.universe import load
load._write = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
from lookalike.cli import main
sys.argv = ["lookalike", "load", "shop", "shop.zip"]
main()
"""


def test_forget_reaches_what_a_killed_command_left(tmp_path):
    product = Product(tmp_path)
    (tmp_path / "shop.zip").write_bytes(zipped(**{"users.csv": made_up.users().write_csv()}))
    product("load", "shop", "shop.zip")
    temp = tmp_path / "temp"
    temp.mkdir()
    environment = {**product.environment, "TMPDIR": str(temp), "PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-c", KILLED], env=environment, cwd=tmp_path).returncode == -9
    assert traces(product.home / "scratch")
    product("forget", "shop", "u0084")
    assert traces(product.home) == traces(temp) == []


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("请联系ann@x.com谢谢", "请联系谢谢"),
        ("电话2025550184谢谢", "电话谢谢"),
        ("tel+12025550184", "tel"),
        ("joann@x.com and ann@x.community", "joann@x.com and ann@x.community"),
    ],
)
def test_details_are_taken_out_of_posts_that_have_no_spaces(tmp_path, written, left):
    tables = {"users": "user_id,email,phone\n1,ann@x.com,+12025550184\n2,,\n", "posts": f"user_id,text\n2,{written}\n"}
    erased = erase(pipeline.load(tmp_path, **tables), "1")
    for version in (erased / "version-0", pipeline.load(tmp_path, after=erased, **tables)):
        assert pl.read_parquet(version / "posts.parquet")["text"].item() == left


def test_an_earlier_phone_is_taken_out_of_posts_too(tmp_path):
    posts = "user_id,text\n2,was (202) 555-0199 or +1 202 555 0199 not 202 555 0100\n"
    first = pipeline.load(tmp_path, users="user_id,phone\n1,+12025550199\n2,\n", posts=posts)
    moved = pipeline.load(tmp_path, after=first, users="user_id,phone\n1,+12025550184\n2,\n", posts=posts)
    text = pl.read_parquet(erase(moved, "1") / "version-0" / "posts.parquet")["text"].item()
    assert text == "was  or  not 202 555 0100"


def test_details_are_taken_out_of_other_users_profiles(tmp_path):
    users = "user_id,email,note\n1,ann@x.com,\n2,,referred by ann@x.com\n3,,pays late\n4,,pays late\n"
    erased = erase(pipeline.load(tmp_path, users=users), "1")
    for version in (erased / "version-0", pipeline.load(tmp_path, after=erased, users=users)):
        notes = pl.read_parquet(version / "users.parquet")["note"]
        assert sorted(notes) == ["pays late", "pays late", "referred by …"]


def test_the_review_leads_from_an_address_to_an_id_only_with_the_contacts_right(people, universe):
    def review(person):
        return people.owner.post(reverse("privacy", args=[universe.pk]), {"people": person, "review": 1}).text

    assert ">u0084<" in review("+12025550184")
    people.grant.update(contacts=False)
    assert "u0084" not in review("+12025550184")
    assert "Not listed: 1 person " in review("+12025550184")
    assert ">u0084<" in review("u0084")
    assert AuditEntry.objects.filter(action="looked up").count() == 4
