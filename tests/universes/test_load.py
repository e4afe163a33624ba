import io
import zipfile

import polars as pl
import pytest
from PIL import Image

from tests import made_up
from tests.pipeline import identity, load
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest


def test_users_are_the_union_of_all_ids_as_text(tmp_path):
    version = load(tmp_path, labels="user_id,label\n007,a\n", edges="source,target\n7,8\n")
    assert sorted(identity(version)["user_id"]) == ["007", "7", "8"]


def test_contacts_names_and_unique_columns_are_no_features(tmp_path):
    users = made_up.users().with_columns(
        first_name=pl.col("city"),
        backup=pl.col("email"),
        token=pl.col("user_id") + "x",
        record=pl.int_range(pl.len()) + 500,
        spend=pl.int_range(pl.len()) * 1.37,
        has_phone=pl.col("age") > 40,
    )
    version = load(tmp_path, users=users)
    assert pl.read_parquet(version / "users.parquet").columns == ["user_id", "age", "city", "has_phone", "spend"]
    left_out = {column["name"] for column in read_manifest(version)["tables"]["users"]["left_out"]}
    assert left_out == {"email", "phone", "first_name", "backup", "token", "record"}


def test_only_the_identity_table_holds_ids_and_contacts(planted):
    for path in [*planted.version.glob("*.parquet"), *planted.build.glob("*.parquet")]:
        assert "u0001" not in pl.read_parquet(path).write_csv()
    assert "u0001@example.com" in identity(planted.version)["email"]


def test_row_order_changes_nothing(tmp_path):
    tables = {"users": made_up.users(), "events": made_up.events()}
    first = load(tmp_path, **tables)
    second = load(tmp_path, **{name: table.reverse() for name, table in tables.items()})
    assert read_manifest(first) == read_manifest(second)
    assert identity(first).equals(identity(second))


def test_keys_and_opt_outs_outlast_reloads(tmp_path):
    first = load(tmp_path, users="user_id,opt_out\na,yes\nb,no\nc,maybe\nd,yes\n")
    second = load(tmp_path, after=first, users="user_id,opt_out\ne,\nd,no\na,\n")
    assert identity(second)["user_id"].to_list() == [*identity(first)["user_id"], "e"]
    assert sorted(identity(second).filter("opt_out")["user_id"]) == ["a", "c"]
    assert read_manifest(first)["tables"]["users"]["notes"] == ["1 unreadable value of opt_out counted as opted out"]
    assert read_manifest(second)["users"] == 3


def test_a_repeated_user_who_opted_out_once_is_out(tmp_path):
    version = load(tmp_path, users="user_id,Accepts Email Marketing\na,no\na,yes\nb,yes\n")
    assert identity(version).filter("opt_out")["user_id"].to_list() == ["a"]


def test_one_table_can_be_replaced_while_the_others_stay(tmp_path):
    first = load(tmp_path, labels="user_id,label\na,x\n", edges="source,target\nb,c\n")
    summary = read_manifest(load(tmp_path, after=first, mode="keep", labels="user_id,label\nd,x\ne,x\n"))
    assert (summary["users"], list(summary["tables"])) == (4, ["labels", "edges"])


def test_what_is_known_only_after_a_click_is_left_out(tmp_path):
    log = "user_id,item_id,timestamp,click,play_time_ms,context_tab\na,i,2026-01-01,1,5,x\nb,i,2026-01-02,0,0,y\n"
    table = read_manifest(load(tmp_path, impressions=log))["tables"]["impressions"]
    assert [column["name"] for column in table["left_out"]] == ["play_time_ms"]
    assert table["columns"][-1]["name"] == "context_tab"


def test_unknown_event_names_are_reported(tmp_path):
    version = load(tmp_path, events="user_id,item_id,event\na,i,Add to cart\na,j,wiggle\n")
    events = read_manifest(version)["tables"]["events"]["events"]
    assert [(event["name"], event["known"]) for event in events] == [("add_to_cart", True), ("wiggle", False)]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [({"notes": "note\nhello\n", "todo": "task\nwrite\n"}, "No table found"), ({"items": "item_id\ni\n"}, "no users")],
)
def test_a_folder_without_users_is_refused(tmp_path, tables, cause):
    with pytest.raises(BadInput, match=cause):
        load(tmp_path, **tables)


@pytest.fixture
def pictures(tmp_path):
    folder = made_up.write(tmp_path / "in")
    for path in (folder / "a.png", tmp_path / "outside.png"):
        Image.new("RGB", (20, 30), "red").save(path)
    (folder / "broken.png").write_text("no picture")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    return folder


def test_unreadable_images_are_counted(tmp_path, pictures):
    made_up.write(pictures, images="user_id,path\na,a.png\nb,a.png\nc,broken.png\nd,gone.png\n")
    table = read_manifest(load(tmp_path, pictures))["tables"]["images"]
    assert table["rows"] == 2
    assert table["notes"][0].startswith("2 rows left out: the image is missing or unreadable")


@pytest.mark.parametrize("path", ["../outside.png", "link.png", "{}/outside.png", "..\\outside.png"])
def test_an_image_may_not_leave_the_folder(tmp_path, pictures, path):
    made_up.write(pictures, images=f"user_id,path\na,{path.format(tmp_path)}\n")
    with pytest.raises(BadInput, match="leaves the folder"):
        load(tmp_path, pictures)


def test_a_pixel_bomb_is_refused(tmp_path, pictures):
    Image.new("1", (12_000, 12_000)).save(pictures / "bomb.png")
    made_up.write(pictures, images="user_id,path\na,bomb.png\n")
    with pytest.raises(BadInput, match="pixels"):
        load(tmp_path, pictures)


def test_a_zip_may_wrap_its_tables_in_a_folder(tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (9, 9)).save(picture, "JPEG")
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr("shop/Images (1).csv", "user_id,path\na,photos\\a.jpg\n")
        archive.writestr("shop/photos/a.jpg", picture.getvalue())
    assert read_manifest(load(tmp_path, tmp_path / "shop.zip"))["tables"]["images"]["rows"] == 1


@pytest.mark.parametrize(("name", "mode"), [("../users.csv", 0o100644), ("users.csv", 0o120777)])
def test_a_zip_may_not_reach_outside(tmp_path, name, mode):
    member = zipfile.ZipInfo(name)
    member.external_attr = mode << 16
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr(member, "../outside.csv")
    with pytest.raises(BadInput, match="leaves the folder"):
        load(tmp_path, tmp_path / "shop.zip")


@pytest.mark.parametrize(
    ("header", "out", "others"),
    [
        ("consent_marketing", "no", "yes"),
        ("Email status", "Unsubscribed", "subscribed"),
        ("Opt Out,opt_out", "no,yes", "no,no"),
    ],
)
def test_consent_is_read_whichever_way_it_is_put(tmp_path, header, out, others):
    version = load(tmp_path, users=f"user_id,unsubscribe_url,{header}\na,http://x/a,{out}\nb,http://x/b,{others}\n")
    assert identity(version).filter("opt_out")["user_id"].to_list() == ["a"]


def test_other_consent_does_not_take_back_an_opt_out(tmp_path):
    first = load(tmp_path, users="user_id,opt_out\na,yes\n")
    assert identity(load(tmp_path, after=first, users="user_id,survey_consent\na,yes\n"))["opt_out"].all()


def test_a_row_that_may_hold_an_opt_out_is_never_dropped(tmp_path):
    with pytest.raises(BadInput, match="more cells than its header"):
        load(tmp_path, users="user_id,opt_out,city\na,yes,Paris, TX\nb,no,Lyon\nc,no,Lyon\n")


def test_one_foreign_phone_does_not_move_the_local_ones_abroad(tmp_path):
    version = load(tmp_path, users="user_id,mobile,phone\na,yes,+442079460958\nb,no,415 555 0100\nc,no,415 555 0101\n")
    assert sorted(identity(version)["phone"]) == ["+442079460958", "4155550100", "4155550101"]
