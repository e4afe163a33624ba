from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.models import Audience, Seed
from tests import made_up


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
    two_kinds = [*range(0, 60, 4), *range(1, 49, 4)]
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "file": listing(two_kinds)})
    people.owner.post(work().result_url, {"name": "Mixed", "size": "5%", "method": "blend"})
    assert "15 who are alike" in people.owner.get(work().result_url).text
    people.owner.post(reverse("seed-from-group", args=[Audience.objects.get().pk]), {"group": 0})
    assert people.owner.get(work().result_url).context["match"]["matched"] == 15
