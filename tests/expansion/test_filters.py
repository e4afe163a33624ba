import pytest

from tests.pipeline import load, user_ids
from workers.errors import BadInput
from workers.expansion.filters import filtered_out


def test_filters_go_by_country_however_it_is_spelt_and_by_recent_events(tmp_path):
    users = "user_id,Country\na,United Kingdom\nb,GB\nc,France\nd,\n"
    version = load(
        tmp_path, users=users, events="user_id,item_id,timestamp\na,i,2026-01-01\nb,i,2026-06-01\nc,i,2026-05-20\n"
    )

    def out(countries, days):
        return "".join(sorted(set(user_ids(version, filtered_out(version, countries, days)["key"]))))

    assert (out(["uk"], None), out([], 30), out(["GB"], 30)) == ("cd", "ad", "acd")
    with pytest.raises(BadInput, match="No user's country is “Narnia”"):
        out(["Narnia"], None)
