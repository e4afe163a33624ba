"""Consent belongs to people, and to the addresses that were sent."""

from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.models import Job
from audiences.exports.models import Delivery, Export
from audiences.upkeep import retention
from tests.exports.test_formats import sha
from tests.privacy.test_forget import traces
from workers.core.errors import BadInput
from workers.privacy.lookup import look_up

TWICE = "user_id,email\n" + "\n".join(f"{kind}{n},p{n}@x.com" for n in range(200) for kind in "ab")
ANN = "user_id,email,phone\nann,ann@x.com,+12025550184\nbob,bob@x.com,\n"
NAMES = [f"{first} {last}" for first in "ABCDE" for last in ("Ng", "Li", "Ho", "Wu", "Xu", "Yu")]
CROWD = "user_id,email,name\n" + "\n".join(f"w{n},till@shop.com,{name}" for n, name in enumerate(NAMES))
REGULAR = "\n".join(f"g{n},guest.one@x.com,Cy Ng" for n in range(30))


def emails(rows):
    return [row[0] for row in rows]


def test_a_file_holds_each_person_once_and_no_other_id_of_those_left_out(keeper):
    keeper.load(TWICE)
    audience = keeper.audience(seed=[f"a{n}" for n in range(40)], exclude=[f"b{n}" for n in range(40, 80)])
    assert sorted(emails(keeper.rows(keeper.export("meta", audience)))) == sorted(
        sha(f"p{n}@x.com") for n in range(80, 200)
    )

    test = keeper.export("meta", audience, control_share=0.4)
    held = test.people()["control"].sum()
    assert 30 < held < 66
    assert len(keeper.rows(test)) == 120 - held
    assert len(keeper.rows(keeper.export("meta", audience))) == 120 - held


@pytest.mark.parametrize(
    "listed",
    [
        "phone\n+1 202 555 0184",
        "phone\n(202) 555-0184",
        "user_id\nann",
        "ann\ncy7",
        f"hash\n{sha('ann@x.com')}",
        f"hash\n{sha('12025550184')}",
        "email,phone\ncy@x.com,+12025550184",
    ],
)
def test_an_opt_out_waits_for_its_user(keeper, listed):
    keeper.load("user_id,email\nbob,bob@x.com\n")
    keeper.opt_out(listed)
    keeper.load(ANN)
    assert keeper.listed() == ["bob"]
    keeper.opt_out("ann@x.com", reverse=True)
    assert keeper.listed() == ["ann", "bob"]


def test_an_opt_out_and_an_exclusion_find_someone_by_an_earlier_address(keeper):
    keeper.load(ANN)
    keeper.load(ANN.replace("ann@", "new@"))
    assert keeper.keys(["ann@x.com"]).height == 1
    assert keeper.opt_out("ann@x.com").outcome.startswith("Opted out: 1 customer;")
    assert keeper.listed() == ["bob"]


def test_an_earlier_address_within_one_export_counts_too(keeper):
    orders = (
        "Customer ID,Email,Order date,Total\n1,new@x.com,2026-03-01,5\n1,old@x.com,2026-01-01,5\n2,b@x.com,2026-01-01,5"
    )
    keeper.load(orders, "orders.csv")
    keeper.opt_out("old@x.com")
    assert keeper.listed() == ["2"]


def test_a_removal_file_holds_each_hash_that_was_sent(keeper):
    keeper.load(ANN)
    export = keeper.export("meta")
    keeper.rows(export)
    keeper.load(ANN.replace("ann@x.com,+12025550184", "new@x.com,"))
    keeper.rows(export)
    keeper.load(ANN.replace("ann@x.com,+12025550184", ","))
    keeper.opt_out("user_id\nann")
    assert keeper.rows(export, removals=True) == [(sha("ann@x.com"), sha("12025550184")), (sha("new@x.com"), None)]


@pytest.mark.parametrize("end", ["it is delivered", "thirty days pass"])
def test_a_forgotten_persons_hashes_are_kept_only_for_their_removal(keeper, settings, monkeypatch, end):
    earlier = set(settings.MEDIA_ROOT.rglob("*"))
    keeper.load(ANN)
    export = keeper.export("meta")
    keeper.rows(export)
    assert "removals are due" in keeper.forget("ann").outcome
    assert traces(settings.MEDIA_ROOT, earlier, [b"ann@x.com", b"2025550184"]) == []
    assert len(traces(settings.MEDIA_ROOT, earlier, [sha("ann@x.com").encode()])) == 1
    if end == "it is delivered":
        assert keeper.rows(export, removals=True) == [(sha("ann@x.com"), sha("12025550184"))]
    else:
        Delivery.objects.update(created_at=timezone.now() - timedelta(days=30))
        monkeypatch.setattr(retention, "GRACE", timedelta(seconds=-1))
        retention.tidy()
    assert traces(settings.MEDIA_ROOT, earlier, [sha("ann@x.com").encode()]) == []


def test_forgetting_does_not_put_a_shared_phone_back(keeper):
    keeper.load(ANN + "cy,cy@x.com,+12025550184\n")
    keeper.opt_out("ann@x.com")
    keeper.forget("ann")
    assert emails(keeper.rows(keeper.export("meta"))) == [sha("bob@x.com")]
    assert keeper.listed() == ["bob", "cy"]


def test_a_placeholder_joins_nobody_and_is_never_exported_but_a_regular_guest_is_one_person(keeper):
    receipt = keeper.load(f"{CROWD}\n{REGULAR}")
    assert (receipt["placeholders"], receipt["users"], receipt["persons"]) == ({"till@shop.com": 30}, 60, 31)
    assert emails(keeper.rows(keeper.export("meta"))) == [sha("guest.one@x.com")]
    assert len(keeper.listed()) == 31

    assert "erased: 1." in keeper.forget("w3").outcome
    assert "erased: 30." in keeper.forget("g3").outcome
    assert keeper.load(f"{CROWD}\n{REGULAR}")["users"] == 29
    keeper.opt_out("user_id\nw4")
    assert keeper.listed() == []


def test_orders_of_a_crowd_under_one_address_are_never_exported(keeper):
    rows = [f"{n},till@shop.com,{name},2026-01-01,5" for n, name in enumerate(NAMES)]
    keeper.load("\n".join(["Order,Email,Billing Name,Date,Total", *rows, "99,a@x.com,A,2026-01-01,5"]), "orders.csv")
    assert keeper.listed() == ["a@x.com"]


@pytest.mark.parametrize(("line", "users"), [("till@shop.com", 30), ("+12025550184", 2), ("couple1", 2), ("bare0", 5)])
def test_erasing_more_than_the_person_named_must_be_confirmed(keeper, line, users):
    keeper.load(
        CROWD + "\ncouple1,two@x.com,Di\ncouple2,two@x.com,Ed\n" + "\n".join(f"bare{n},b@x.com," for n in range(5))
    )
    keeper.load(ANN + "cy,cy@x.com,+12025550184\n", mode="append")
    with pytest.raises(BadInput, match=f"Line 1 reaches {users} users"):
        keeper.forget(line)
    assert f"erased: {users}." in keeper.forget(line, confirmed=users).outcome


def test_ten_thousand_are_forgotten_at_once(keeper):
    addresses = [f"someone.{n}@example.com" for n in range(10_010)]
    keeper.load("\n".join(["email", *addresses]))
    assert "erased: 10,000." in keeper.forget(*addresses[10:]).outcome
    assert keeper.listed() == addresses[:10]


def test_forgetting_an_account_takes_the_guest_whom_only_a_phone_joined_to_it(keeper, settings):
    earlier = set(settings.MEDIA_ROOT.rglob("*"))
    keeper.load("user_id,email\nann,ann@x.com\nbob,bob@x.com\n")
    keeper.load("Order,Phone,Date,Total\n1,+12025550184,2026-01-01,5", "orders.csv", "append")
    keeper.load(ANN, mode="append")
    keeper.forget("ann@x.com")
    assert traces(settings.MEDIA_ROOT, earlier, [b"2025550184"]) == []


def test_a_crash_saves_nobodys_details(keeper, monkeypatch):
    keeper.load(ANN)

    def crash(*arguments):
        raise ValueError("Ann Ng, ann@x.com".title())

    monkeypatch.setattr("workers.privacy.erasure._erase", crash)
    with pytest.raises(BadInput):
        keeper.forget("ann@x.com")
    traceback = Job.objects.first().traceback
    assert "in crash\nValueError" in traceback
    assert "Ann" not in traceback


def test_the_privacy_page_says_who_refused_when_and_by_what(keeper):
    keeper.load(
        "user_id,email,phone,unsubscribed\nann,ann@x.com,+12025550184,yes\ncy,cy@x.com,+12025550184,\nbob,bob@x.com,,"
    )
    keeper.opt_out("later@x.com")
    keeper.forget("bob")
    client = Client()
    client.force_login(keeper.admin)

    def told(person):
        page = client.post(reverse("privacy", args=[keeper.universe.pk]), {"person": person}).text
        return " ".join(page.partition("What was found")[2].partition("</dl>")[0].split())

    today = f"{timezone.now().day} {timezone.now():%b %Y}"
    assert f"Refused on {today}, by the column “unsubscribed” of users.csv." in told("ANN@x.com")
    assert f"Refused on {today}, by the uploaded list out.csv." in told("later@x.com")
    assert "Withheld" in told("cy")
    assert "Forgotten" in told("bob@x.com")
    assert "Nothing is known" in told("nobody@x.com")


def test_an_opt_in_by_a_shared_phone_does_not_speak_for_the_household(keeper):
    keeper.load(ANN + "cy,cy@x.com,+12025550184\n")
    keeper.opt_out("ann@x.com")
    assert "Not opted in: 2 customers" in keeper.opt_out("phone\n+12025550184", reverse=True).outcome
    assert keeper.listed() == ["bob", "cy"]
    keeper.opt_out("email,phone\nann@x.com,+12025550184", reverse=True)
    assert keeper.listed() == ["ann", "bob", "cy"]


def test_an_opt_out_waits_for_a_user_whose_id_is_that_address(keeper):
    keeper.load("user_id,email\nbob,bob@x.com\n")
    keeper.opt_out("ann@x.com")
    keeper.load("user_id,email\nbob,bob@x.com\nann@x.com,work@x.com\n")
    assert keeper.listed() == ["bob"]


def test_a_refusers_phone_does_not_leave_as_a_housemates_id(keeper):
    keeper.load(ANN + "2025550184,cy@x.com,+12025550184\n")
    assert keeper.rows(keeper.export(audience=keeper.audience(exclude=["ann"]))) == [("bob",)]
    export = keeper.export()
    keeper.rows(export)
    keeper.opt_out("ann@x.com")
    assert keeper.listed() == ["bob"]
    assert sorted(keeper.rows(export, removals=True)) == [("2025550184",), ("ann",)]


def test_forgetting_the_first_to_give_no_address_does_not_keep_out_the_rest(keeper):
    keeper.load("user_id,email\nann,noemail@shop.com\nbob,bob@x.com\n")
    assert emails(keeper.rows(keeper.export("meta"))) == [sha("bob@x.com")]
    keeper.forget("ann")
    later = [f"new{n},noemail@shop.com" for n in range(30)]
    assert keeper.load("\n".join(["user_id,email", "bob,bob@x.com", *later]))["users"] == 31


def test_a_forgotten_persons_new_id_stays_out_of_files_that_have_no_address(keeper):
    keeper.load(ANN)
    keeper.forget("ann")
    keeper.load("user_id,email\nbob,bob@x.com\nagain,ann@x.com\n")
    keeper.load("user_id,item_id,event\nagain,i,view\nbob,i,view\n", "events.csv", "append")
    assert keeper.listed() == ["bob"]


def test_a_forgotten_persons_housemate_may_become_a_customer_and_is_withheld(keeper):
    keeper.load(ANN)
    keeper.forget("ann")
    keeper.load(ANN + "cy,cy@x.com,+12025550184\nann2,,+12025550184\n")
    assert keeper.listed() == ["bob", "cy"]
    assert [row[0] for row in keeper.rows(keeper.export(contacts=True))] == ["bob"]


def test_removals_are_due_until_they_are_downloaded_and_again_for_someone_new(keeper):
    keeper.load(ANN)
    export = keeper.export("meta")
    keeper.rows(export)
    due = []
    for address in ("ann@x.com", "bob@x.com"):
        keeper.opt_out(address)
        due.append(Export.objects.get().has_removals())
        keeper.rows(export, removals=True)
        due.append(Export.objects.get().has_removals())
    assert due == [True, False, True, False]


def test_a_plain_export_says_that_someone_in_it_was_forgotten(keeper, client):
    keeper.load(ANN)
    export = keeper.export(contacts=True)
    keeper.rows(export)
    assert "replace the copies" in keeper.forget("ann").outcome
    client.force_login(keeper.admin)
    assert "Forgotten since it was made" in client.get(export.get_absolute_url()).text


def test_an_opt_in_that_another_refusal_outweighs_says_so(keeper):
    keeper.load(ANN)
    moved = ANN.replace("ann@x.com", "new@x.com")
    keeper.load(moved)
    keeper.opt_out("ann@x.com")
    keeper.load(moved + "cy,ann@x.com,\n")
    outcome = keeper.opt_out("ann@x.com", reverse=True).outcome
    assert "Opted back in: 0 customers" in outcome
    assert "Still opted out: 1 customer" in outcome


@pytest.mark.parametrize("typed", [sha("jane.doe@gmail.com"), "JaneDoe+shop@gmail.com"])
def test_a_refuser_is_looked_up_by_a_hash_or_another_spelling_of_their_mailbox(keeper, typed):
    keeper.load("user_id,email,unsubscribed\njane,jane.doe@gmail.com,yes\nbob,bob@gmail.com,\n")
    found = look_up(keeper.universe.identity.path, typed)["users"]
    assert [(user["user_id"], user["opt_out"]) for user in found] == [("jane", True)]


def test_the_review_names_the_lines_that_match_nobody_and_the_audit_log_is_searched(keeper, client):
    keeper.load(ANN)
    client.force_login(keeper.admin)
    asked = {"people": "bob\ntypo@x.org\nann", "review": ""}
    assert "nobody: line 2." in client.post(reverse("privacy", args=[keeper.universe.pk]), asked).text
    keeper.forget("ann")
    found = client.get(reverse("audit"), {"q": "forgot 1 shop"}).context["page"]
    assert [entry.action for entry in found] == ["forgot"]
