from django.core.files.uploadedfile import SimpleUploadedFile

from audiences.universes.models import Universe
from tests.api.test_api import with_token


def test_the_apis_profile_answer_is_the_whole_list(people, work):
    rows = "".join(f"{n},u{n}@x.com,50.00,{'fm'[n % 2]},C{n % 3}\n" for n in range(20))
    orders = SimpleUploadedFile("orders.csv", f"Order,Email,Total,Gender,City\n{rows}".encode())
    api = with_token(people.admin)[0]
    api.post("/api/universes", {"name": "New", "tables": orders, "then_build": False})
    api.post(f"/api/jobs/{work().pk}/answer", {"profile": ["City"]}, "application/json")
    work()
    receipt = Universe.objects.get(name="New").latest_version.folder.summary["receipt"]
    assert receipt["profile_columns"] == ["city"]
