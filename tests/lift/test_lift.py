from datetime import timedelta
from importlib import import_module

import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse
from django.utils import timezone

from audiences.exports.models import Export
from audiences.lift.models import Cohort, LiftTest
from audiences.universes.models import Version
from tests import pipeline
from tests.api.test_api import with_token
from tests.exports.test_export import download

TODAY = timezone.localdate()


@pytest.fixture
def sides(people, audience):
    """The user ids of a test on the whole ranking: those exported, and those held back."""
    everyone = {row["user_id"] for row in download(people.owner, audience, size="100%")}
    people.owner.post(reverse("download-audience", args=[audience.pk]), {"size": "100%", "control": 40})
    treated = {row["user_id"] for row in download(people.teammate, audience, size="100%")}
    return sorted(treated), sorted(everyone - treated)


@pytest.fixture
def sales(sides):
    """90 of the exported and 12 of the held back spend 5 today. All the held back did so yesterday."""
    treated, control = sides
    rows = [(user, TODAY) for user in treated[:90] + control[:12]] + [(user, TODAY - timedelta(1)) for user in control]
    log = pl.DataFrame(rows, ["user_id", "timestamp"], orient="row")
    return log.with_columns(value=5, item_id=pl.lit("i"), event=pl.lit("purchase"))


@pytest.fixture
def measure(people, sales, work):
    def page(start=TODAY, end=TODAY, **answer):
        answer = (
            answer if "event" in answer else {"file": SimpleUploadedFile("s.csv", sales.write_csv().encode()), **answer}
        )
        people.owner.post(LiftTest.objects.get().get_absolute_url(), {"start": start, "end": end, **answer})
        return people.owner.get(work().result_url)

    return page


def test_the_control_group_stays_out_until_the_test_ends(people, audience, sides):
    treated, control = sides
    assert len(control) / 220 == pytest.approx(0.4, abs=0.15)
    assert {row["user_id"] for row in download(people.owner, audience, size="50%")} < set(treated)
    assert Export.objects.first().lift_test is None
    assert Export.objects.last().current().height == len(treated)
    people.owner.post(reverse("end-lift-test", args=[LiftTest.objects.get().pk]))
    assert len(download(people.owner, audience, size="100%")) == Export.objects.last().current().height == 220


def test_a_link_cannot_start_a_test(people, audience):
    assert len(download(people.owner, audience, control=40)) == 22
    assert not LiftTest.objects.exists()


def test_the_audiences_big_number_is_that_of_its_file(people, audience, sides):
    audience.size = "50%"
    audience.save()
    in_file = len(download(people.owner, audience))
    assert in_file < 100
    assert f"data-counted>{in_file}</strong>" in people.owner.get(audience.get_absolute_url()).text
    preview = people.owner.get(reverse("preview-export", args=[audience.pk]), {"size": "100%"})
    assert preview["X-People"] == str(len(sides[0]))


def test_the_stable_address_adds_one_export_however_often_it_is_fetched(people, audience):
    for _ in range(3):
        download(people.owner, audience)
    assert Export.objects.count() == 1


@pytest.mark.parametrize("source", ["file", "event"])
def test_only_conversions_inside_the_window_count(universe, planted, stored, sides, sales, measure, tmp_path, source):
    treated, control = sides
    universe.change_settings({"currency": "GBP"})
    LiftTest.objects.get().end()
    if source == "event":
        newer = pipeline.load(tmp_path, after=planted.version, mode="keep", events=sales)
        Version.objects.create(universe=universe, number=2, folder=stored(newer))
    page = measure(cost=100, **({"event": "purchase"} if source == "event" else {}))
    result = page.context["result"]
    extra = 5 * (90 - 12 * len(treated) / len(control))
    assert (result["treated"]["converted"], result["control"]["converted"]) == (90, 12)
    assert result["extra_revenue"] == pytest.approx(extra)
    for shown in ("It worked", f"£{extra:.2f}", f"{extra / 100:.1f}×", "<polyline"):
        assert shown in page.text


def test_there_is_progress_and_no_verdict_before_the_window_has_ended(people, measure):
    test = LiftTest.objects.get()
    assert people.owner.get(test.get_absolute_url()).context["form"]["end"].value() == TODAY + timedelta(29)
    page = measure(end=test.last_day)
    assert "No verdict yet" in page.text
    assert "Day 1 of 30" in page.text
    assert page.context["result"]["treated"]["converted"] == 90
    assert "lift" not in page.context["result"]


@pytest.mark.parametrize(("ended", "loaded", "why"), [(0, 9, "events behind"), (1, 0, "events behind"), (8, 0, None)])
def test_there_is_no_verdict_while_the_events_fall_short_of_the_window(
    universe, planted, stored, sales, measure, tmp_path, ended, loaded, why
):
    """The last event was ten days ago. `ended` and `loaded` are days ago too."""
    long_ago = timezone.now() - timedelta(20)
    LiftTest.objects.update(created_at=long_ago, ends_at=timezone.now())
    Cohort.objects.update(created_at=long_ago)
    earlier = sales.with_columns(pl.col("timestamp") - timedelta(10))
    version = stored(pipeline.load(tmp_path, after=planted.version, mode="keep", events=earlier))
    Version.objects.create(universe=universe, number=2, folder=version, created_at=timezone.now() - timedelta(loaded))
    page = measure(start=long_ago.date(), end=TODAY - timedelta(ended), event="purchase")
    assert page.context["result"].get("why") == why


def test_a_window_from_before_the_export_gets_no_verdict_and_the_last_one_is_kept(people, measure):
    LiftTest.objects.get().end()
    worked = measure().context["result"]
    page = measure(start=TODAY - timedelta(1))
    assert page.context["result"]["verdict"] == "no verdict"
    assert "starts before the test did" in page.text
    assert [one["lift"] for one in LiftTest.objects.get().earlier_results] == [worked["lift"]]

    # As an earlier release stored it.
    LiftTest.objects.update(result={**worked, "start": "2020-01-01", "verdict": "it did harm"}, earlier_results=[])
    assert "It did harm" not in people.owner.get(page.request["PATH_INFO"]).text


def test_a_question_about_the_file_is_answered_on_the_page_and_saved(people, sides, work):
    treated, control = sides
    test = LiftTest.objects.get()
    test.end()
    rows = [f"{user},maksettu" for user in treated[:90] + control[:12]] + [f"{user},peruttu" for user in control[12:]]

    def upload():
        file = SimpleUploadedFile("s.csv", "\n".join(["user_id,Status", *rows]).encode())
        people.owner.post(test.get_absolute_url(), {"start": TODAY, "end": TODAY, "file": file})
        return work()

    url = reverse("answer-load", args=[upload().pk])
    answers = {"meaning_0_1_status_maksettu": "paid", "meaning_0_1_status_peruttu": "cancelled"}
    assert "Confirm and measure" in people.owner.get(url).text
    assert people.owner.post(url, {**answers, "preview": ""}).context["receipt"]["orders"] == 102
    people.owner.post(url, answers)
    assert people.owner.get(work().result_url).context["result"]["control"]["converted"] == 12
    assert upload().status == "done"
    assert test.universe.recipe == type(test.universe).objects.get().recipe


@pytest.fixture
def upload(people, sides, work):
    """Of a file that has everyone in the test: 90 of the exported and 12 of the held back get the first ending."""
    treated, control = sides
    test = LiftTest.objects.get()
    test.end()
    api = with_token(people.owner)[0]

    def job(header, converted, others):
        rows = [f"{user},{converted if user in treated[:90] + control[:12] else others}" for user in treated + control]
        file = SimpleUploadedFile("s.csv", "\n".join([header, *rows]).encode())
        people.owner.post(test.get_absolute_url(), {"start": TODAY, "end": TODAY, "file": file})
        return work()

    def answer(waiting, **fields):
        assert api.post(f"/api/jobs/{waiting.pk}/answer", fields).status_code == 200
        return work()

    job.answer = answer
    return job


def control_converted():
    return LiftTest.objects.get().result["control"]["converted"]


def test_a_column_that_may_say_who_converted_is_not_dropped_by_accepting(people, upload):
    job = upload("user_id,Gekauft", "ja", "nein")
    assert "Choose…" in people.owner.get(reverse("answer-load", args=[job.pk])).text
    assert "waiting for an answer" in people.owner.get(LiftTest.objects.get().get_absolute_url()).text
    assert upload.answer(job).status == "waiting"
    assert "has everyone in the test" in upload.answer(job, map_ignore="Gekauft").error


def test_saved_answers_do_not_hide_mended_dates_or_block_another_layout(upload):
    job = upload.answer(upload("user_id,Gekauft", "ja", "nein"), map_status="Gekauft")
    assert upload.answer(job, **{"value_Gekauft:ja": "paid", "value_Gekauft:nein": "ignore"}).status == "done"
    job = upload("user_id,Datum,Converted", "13. Mai 2020,yes", "13. Mai 2020,no")
    assert upload.answer(job, map_ignore="Datum").status == "done"
    assert upload("user_id,Datum", TODAY, "2020-05-13").status == "done"
    assert control_converted() == 12


def test_an_old_file_is_refused_and_a_look_with_no_verdict_leaves_the_lift_on_offer(people, upload, measure):
    upload("user_id,Date", TODAY, "2020-05-13")
    lift = LiftTest.objects.get().latest_lift["lift"]
    assert "end on 2020-05-14, before this window" in upload("user_id,Date", "2020-05-14", "2020-05-13").error
    measure(start=TODAY - timedelta(1))
    assert LiftTest.objects.get().latest_lift["lift"] == lift
    assert "It worked" in people.owner.get(reverse("results")).text


@pytest.mark.parametrize("days_left", [1, -1])
def test_migrating_keeps_a_test_out_of_everything_and_gives_it_its_own_record(sides, days_left):
    LiftTest.objects.update(ends_at=timezone.now() + timedelta(days_left))
    assigned = LiftTest.objects.get().assigned()
    Cohort.objects.all().delete()
    migration = import_module("audiences.migrations.0014_cohorts_of_earlier_tests")
    then = MigrationLoader(connection).project_state(("audiences", "0014_cohorts_of_earlier_tests")).apps
    migration.keep_earlier_tests_as_they_are(then, connection.schema_editor())
    Export.objects.all().delete()
    test = LiftTest.objects.get()
    assert test.everywhere
    assert test.assigned().equals(assigned)


def test_a_test_keeps_no_name_of_a_file_after_answers_by_the_api(people, sides, work):
    treated, control = sides
    test = LiftTest.objects.get()
    test.end()
    rows = [f"{user},2" for user in treated[:90] + control[:12]] + [f"{user},0" for user in control[12:]]
    file = SimpleUploadedFile("ann_lee.csv", "\n".join(["user_id,Total Orders", *rows]).encode())
    people.owner.post(test.get_absolute_url(), {"start": TODAY, "end": TODAY, "file": file})
    answers = {"map_status": "Total Orders", "table_ann_lee": "orders"}
    assert with_token(people.owner)[0].post(f"/api/jobs/{work().pk}/answer", answers).status_code < 300
    work()
    test.refresh_from_db()
    assert test.result["control"]["converted"] == 12
    assert "ann_lee" not in str([test.result, test.recipe])


def test_a_file_from_before_the_windows_end_gets_no_verdict_however_late_it_is_read(people, sales, work):
    test = LiftTest.objects.get()
    file = SimpleUploadedFile("s.csv", sales.write_csv().encode())
    people.owner.post(test.get_absolute_url(), {"start": TODAY, "end": TODAY, "file": file})
    test.end()
    work()
    assert LiftTest.objects.get().result["why"] == "not ended"


def test_what_was_put_in_a_cart_is_no_revenue(universe, planted, stored, sales, measure, tmp_path):
    LiftTest.objects.get().end()
    newer = pipeline.load(tmp_path, after=planted.version, mode="keep", events=sales.with_columns(event=pl.lit("cart")))
    Version.objects.create(universe=universe, number=2, folder=stored(newer))
    result = measure(cost=100, event="cart").context["result"]
    assert (result["treated"]["converted"], result["extra_revenue"], result["return_on_spend"]) == (90, None, None)


@pytest.mark.parametrize("verdict", ["it worked", "too few to tell"])
def test_a_result_of_release_0_2_opens(people, sides, verdict):
    result = {"verdict": verdict, "start": str(TODAY), "end": str(TODAY), "cost": 100, "source": "the uploaded rows"}
    if verdict == "it worked":
        result |= {
            "treated": {"people": 200, "converted": 80, "rate": 0.4},
            "control": {"people": 100, "converted": 20, "rate": 0.2},
            **{"lift": 1, "low": 0.3, "high": 2.1, "extra_conversions": 40, "cost_per_extra_conversion": 2.5},
            **{"extra_revenue": 1000, "revenue_low": 500, "revenue_high": 1500},
        }
    LiftTest.objects.update(result=result)
    assert verdict.capitalize() in people.owner.get(LiftTest.objects.get().get_absolute_url()).text
