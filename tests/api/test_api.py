import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from audiences.core.accounts.models import Grant, Team
from audiences.core.accounts.tokens import Token
from audiences.core.jobs.models import Job
from audiences.expansions.models import Audience
from tests import made_up


def with_token(client):
    secret = client.post(reverse("tokens"), {"name": f"script {Token.objects.count()}"}).context["secret"]
    return Client(headers={"Authorization": f"Bearer {secret}"}), secret


def test_a_token_is_stored_hashed_and_can_be_revoked(people):
    api, secret = with_token(people.owner)
    assert secret not in str(list(Token.objects.values()))
    assert api.get("/api/universes").json()["items"][0]["name"] == "shop"
    assert people.owner.get("/api/universes").status_code == 401
    people.owner.post(reverse("revoke-token", args=[Token.objects.get().pk]))
    assert api.get("/api/universes").status_code == 401


def test_an_export_tells_how_it_stands(people, audience):
    api = with_token(people.owner)[0]
    made = api.post(f"/api/audiences/{audience.pk}/exports", {"format": "meta"}).json()
    now = api.get(f"/api/exports/{made['id']}").json()
    assert (made["people"], now["people"], now["has_removals"]) == (22, 22, False)


def test_lists_are_paged(people, audience):
    for _ in range(4):
        audience.pk = None
        audience.job = None
        audience.save()
    page = with_token(people.owner)[0].get("/api/audiences?limit=2&offset=1").json()
    assert (page["count"], [one["id"] for one in page["items"]]) == (5, [one.pk for one in Audience.objects.all()[1:3]])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"size": "lots"}, "size: “lots” is not a size"),
        ({"sise": 5}, "no field “sise”"),
        ({"countries": ["US", "GB"]}, "not a list"),
        ([1], "JSON object"),
    ],
)
def test_bad_input_names_its_cause(people, audience, body, cause):
    response = with_token(people.owner)[0].post(f"/api/seeds/{audience.seed.pk}/audiences", body, "application/json")
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)


def test_a_load_is_asked_and_answered(people, work):
    api = with_token(people.admin)[0]
    orders = SimpleUploadedFile("orders.csv", made_up.orders().write_csv().encode())
    url = f"/api/jobs/{api.post('/api/universes', {'name': 'New', 'tables': orders, 'then_build': False}).json()['id']}"
    work()
    [file] = api.get(url).json()["question"]["files"]
    assert {column["name"]: column["role"] for column in file["columns"]}["Lineitem sku"] == "item"
    api.post(f"{url}/answer", {"consent_accepts_marketing": "refusal"}, "application/json")
    work()
    assert api.get(api.get(url).json()["result_url"]).json()["version"]["opted_out"] == 228


def test_what_is_left_out_stays_as_it_was(people, universe):
    api = with_token(people.admin)[0]
    team = Team.objects.get(name="ours")
    api.post(f"/api/universes/{universe.pk}/settings", {"q": 0.5}, "application/json")
    assert api.post(f"/api/universes/{universe.pk}/settings", {"p": 2}, "application/json").json()["settings"] == {
        "p": 2,
        "q": 0.5,
    }
    assert api.post(f"/api/teams?id={team.pk}", {"name": "renamed"}, "application/json").json()["name"] == "renamed"
    assert Grant.objects.get(team=team).contacts


@pytest.mark.parametrize("no", ["0", "no", "off", "false"])
def test_no_never_means_yes(people, universe, no):
    file = SimpleUploadedFile("out.csv", b"a@x.com")
    with_token(people.owner)[0].post(f"/api/universes/{universe.pk}/opt-outs", {"file": file, "reverse": no})
    assert Job.objects.get().arguments["reverse"] is False


def test_a_file_under_the_wrong_name_is_refused(people, audience):
    misspelt = {"exclusions": SimpleUploadedFile("out.csv", b"a@x.com")}
    assert with_token(people.owner)[0].post(f"/api/seeds/{audience.seed.pk}/audiences", misspelt).status_code == 400
