from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from audiences.core.audit import AuditEntry
from audiences.exports.models import Export
from audiences.seeds.models import Seed, UnmatchedRows
from audiences.upkeep import retention
from tests import pipeline
from tests.exports.test_export import download
from tests.exports.test_formats import sha
from tests.seeds.test_pages import listing
from workers.exports.formats import FORMATS
from workers.exports.members import Disclosure, contactable
from workers.privacy.stages import APPLY_OPT_OUTS


def test_an_upload_reaches_older_exports_at_once_and_yields_a_removal_file(people, universe, audience, work):
    best, second = (row["user_id"] for row in download(people.owner, audience, size=2))
    download(people.owner, audience, size=2, format="meta")
    export = Export.objects.first()
    file = SimpleUploadedFile("out.csv", f"email\n{best}@example.com\n".encode())
    people.owner.post(reverse("privacy", args=[universe.pk]), {"file": file})
    assert work().outcome.startswith("Opted out: 1 customer;")
    assert people.owner.get(reverse("exports")).text.count("Removals due") == 2
    kept, removed = (
        people.owner.get(reverse(name, args=[export.pk])).getvalue().decode()
        for name in ("download-export", "download-removals")
    )
    assert [line.split(",")[0] for line in kept.split()[1:]] == [sha(f"{second}@example.com")]
    assert [line.split(",")[0] for line in removed.split()[1:]] == [sha(f"{best}@example.com")]


def test_an_uploaded_opt_out_outlasts_a_stale_table_until_it_is_reversed(tmp_path):
    def apply(version, reverse):
        (tmp_path / "list.csv").write_text("a@x.com\nlater@x.com\n")
        return pipeline.stage(
            APPLY_OPT_OUTS,
            tmp_path,
            file=tmp_path / "list.csv",
            identity=version / "identity",
            reverse=reverse,
        )

    def out(version):
        return sorted(set(pipeline.identity(version).filter("opt_out")["email"]))

    users = "user_id,email,opt_out\n1,a@x.com,no\n2,b@x.com,no\n"
    reloaded = pipeline.load(
        tmp_path, after=apply(pipeline.load(tmp_path, users=users), False), users=users + "3,later@x.com,no\n"
    )
    assert out(reloaded) == ["a@x.com", "later@x.com"]
    assert pipeline.identity(reloaded).filter(user_id="3")["opt_out"].item()
    assert out(apply(reloaded, True)) == []


def test_uploads_are_audited_and_deleted_after_their_time(people, universe, work, monkeypatch):
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(range(12))})
    work()
    seed = Seed.objects.get()
    monkeypatch.setattr(retention, "GRACE", timedelta(seconds=-1))
    retention.tidy()
    assert seed.upload.path.exists()
    Seed.objects.update(created_at=timezone.now() - timedelta(days=8))
    retention.tidy()
    assert not seed.upload.path.exists()
    people.teammate.post(reverse("delete-seed", args=[seed.pk]))
    assert list(map(str, AuditEntry.objects.all())) == [
        "teammate deleted the seed best",
        "owner uploaded best.csv (Match best.csv)",
    ]


def test_a_second_account_does_not_carry_an_opted_out_hash_to_a_platform(tmp_path):
    users = "user_id,email,phone,opt_out\n1,j.doe@gmail.com,+12025550100,yes\n"
    users += "2,jdoe@gmail.com,,\n3,c@x.com,+12025550100,\n4,d@x.com,,\n"
    version = pipeline.load(tmp_path, users=users)
    kept = contactable(
        pipeline.identity(version).select("key"),
        version / "identity",
        Disclosure(contacts=True, form=FORMATS["google"]),
    )
    assert pipeline.user_ids(version, kept["key"]) == ["4"]


@pytest.mark.parametrize("end", ["a week passes", "someone is forgotten"])
def test_unmatched_opt_outs_can_be_downloaded_until_they_are_deleted(people, universe, work, monkeypatch, end):
    privacy = reverse("privacy", args=[universe.pk])
    people.owner.post(privacy, {"file": SimpleUploadedFile("out.txt", b"Ann <new@x.com>, +44 7911 123456")})
    job = work()
    assert "2 rows matched nobody (remembered" in job.outcome
    rows = UnmatchedRows.objects.get()
    path = rows.folder.path
    assert rows.get_absolute_url() in people.owner.get(job.get_absolute_url()).text
    assert b"+44 7911 123456" in people.owner.get(rows.get_absolute_url()).getvalue()

    if end == "a week passes":
        monkeypatch.setattr(retention, "GRACE", timedelta(seconds=-1))
        UnmatchedRows.objects.update(created_at=timezone.now() - timedelta(days=8))
        retention.tidy()
    else:
        people.owner.post(privacy, {"people": "new@x.com"})
        work()
    assert people.owner.get(rows.get_absolute_url()).status_code == 410
    assert not path.exists()
