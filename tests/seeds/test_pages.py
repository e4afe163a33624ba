import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.core.accounts.tokens import issue_token
from audiences.core.jobs.models import Job
from audiences.expansions.models import Audience
from audiences.seeds.forms import SeedForm
from audiences.seeds.models import Seed
from tests import made_up
from workers.reading.limits import Limits


def listing(users, name="best.csv"):
    return SimpleUploadedFile(name, "\n".join(f"{user}@example.com" for user in made_up.ids(users)).encode())


def test_a_seed_becomes_an_audience_without_the_excluded(people, universe, work):
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing([*range(12), 5000], "<i>.csv")})
    seed_url = work().result_url
    page = people.owner.get(seed_url).text
    assert "<strong>12</strong> people matched, from 13 rows" in page
    assert "<h1>&lt;i&gt;</h1>" in page
    people.teammate.post(
        seed_url, {"name": "Wide", "size": "100%", "method": "cosine", "exclude": listing(range(12, 20))}
    )
    assert people.owner.get(work().result_url).context["people"] == 241 - 12 - 8 - 1


def test_too_few_matches_make_no_seed(people, universe, work):
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(range(3))})
    assert "A seed needs at least 10" in people.owner.get(work().get_absolute_url()).text
    assert not Seed.objects.exists()


def test_a_seed_goes_only_to_a_granted_universe(people, universe):
    response = people.teamless.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(range(12))})
    assert response.context["form"].errors.keys() == {"universe"}


def test_an_audience_outlasts_its_seed(people, audience):
    people.owner.post(reverse("delete-seed", args=[audience.seed.pk]))
    assert Audience.objects.get().seed is None
    assert people.owner.get(audience.get_absolute_url()).context["people"] == 22


def test_a_group_within_a_seed_becomes_a_seed(people, universe, work):
    two_kinds = [*range(0, 120, 4), *range(2, 82, 4)]
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(two_kinds)})
    people.owner.post(work().result_url, {"name": "Mixed", "size": "5%", "method": "blend"})
    first, second = people.owner.get(work().result_url).context["report"]["groups"]
    assert (first["people"], second["people"]) == pytest.approx((30, 20), abs=3)
    people.owner.post(reverse("seed-from-group", args=[Audience.objects.get().pk]), {"group": 0})
    assert people.owner.get(work().result_url).context["match"]["matched"] == first["people"]


def test_a_misread_column_can_be_corrected_and_unmatched_rows_downloaded(people, universe, work):
    rows = [
        f"{user}@example.com,{friend}@example.com"
        for user, friend in zip(made_up.ids(range(20)), made_up.ids(range(225, 245)), strict=True)
    ]
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "pasted": "\n".join(["Giver,=Receiver", *rows])})
    assert "<b>Giver</b> was read as e-mail, and matched 20 rows" in people.owner.get(work().result_url).text
    seed = Seed.objects.get()
    people.owner.post(reverse("correct-seed", args=[seed.pk]), {"column_0": "", "column_1": "e-mail"})
    assert "75% of the rows matched" in people.owner.get(work().result_url).text
    unmatched = people.owner.get(reverse("unmatched-rows", args=[seed.pk])).getvalue().decode()
    assert unmatched.split() == ["Giver,'=Receiver", *rows[15:]]


def test_a_seed_that_covers_most_of_the_universe_is_explained(people, universe, work):
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "pasted": "; ".join(made_up.ids(range(200)))})
    assert "only the other 41 can be in it" in people.owner.get(work().result_url).text


def test_a_rules_count_is_live_and_never_under_ten(people, universe):
    url = reverse("count-rule", args=[universe.pk])
    living_there = (made_up.users()["city"] == "city 1").sum()
    assert people.owner.get(url, {"rule": "trait", "trait": "city = city 1"}).text.startswith(f"{living_there} people")
    assert people.owner.get(url, {"rule": "item", "item": "no such thing"}).text.startswith("Fewer than 10")


def test_a_seed_past_the_limit_is_refused_before_any_job(people, universe, monkeypatch):
    monkeypatch.setattr(SeedForm.base_fields["file"], "limits", Limits("a seed", 100, 100))
    response = people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(range(12))})
    assert "the limit for a seed" in response.text
    assert not Job.objects.exists()


def test_the_unmatched_rows_of_an_exclusion_can_be_downloaded(people, audience, work):
    choices = {"name": "Wide", "size": "100%", "method": "cosine", "exclude": listing([12, 5000])}
    people.owner.post(audience.seed.get_absolute_url(), choices)
    job = work()
    url = reverse("unmatched-of-job", args=[job.pk, "exclude"])
    assert url in people.owner.get(job.result_url).text
    assert people.teammate.get(url).getvalue().decode().split()[-1] == f"{made_up.ids([5000])[0]}@example.com"
    assert people.outsider.get(url).status_code == 404


@pytest.mark.parametrize("encoding", [{"content_type": "application/json"}, {}])
def test_the_api_refuses_a_paste_past_the_limit_in_json(people, universe, encoding):
    token = {"Authorization": f"Bearer {issue_token(people.owner.account, 'test')}"}
    paste = {"universe": universe.pk, "pasted": "a@example.com\n" * 1_500_000}
    response = people.owner.post(reverse("api:add_seed"), paste, headers=token, **encoding)
    assert response.status_code == 400
    assert "more than 20 MB" in response.json()["detail"]


def test_a_pasted_line_of_recipients_is_a_list(people, universe, work):
    recipients = ", ".join(f'"Lee, Ann" <{user}@example.com>' for user in made_up.ids(range(12)))
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "pasted": recipients})
    assert "<strong>12</strong> people matched, from 12 rows" in people.owner.get(work().result_url).text
