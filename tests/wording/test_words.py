import pytest

from audiences.core.wording import people_count
from workers.core.wording import product_name


@pytest.mark.parametrize(
    ("count", "text"), [(0, "none"), (1, "fewer than 10"), (None, "fewer than 10"), (10, "10"), (1200, "1,200")]
)
def test_a_count_of_people(count, text):
    assert people_count(count) == text


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("IVORY WICKER HEART  LARGE ", "Ivory Wicker Heart Large"),
        ("SET OF 3 CHILDREN'S T-SHIRTS XL", "Set of 3 Children's T-Shirts XL"),
        ("THE CAFÉ LED SIGN 30CM", "The Café LED Sign 30CM"),
        ("iPhone CASE", "iPhone CASE"),
        ("SKU-12", "SKU-12"),
        ("帐篷", "帐篷"),
        (None, ""),
    ],
)
def test_only_a_title_in_capitals_is_tamed(title, name):
    assert product_name(title) == name
