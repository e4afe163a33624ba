import re

import numpy as np
import pytest
from django.template import Context, Template

from workers.core.reach import RecallCurve

STRONG = RecallCurve.at(np.linspace(0.001, 0.199, 100)).curve()
WEAK = RecallCurve.at(np.linspace(0.001, 0.999, 100)).curve()
PROFIT = {
    "curve": [{"share": 0, "profit": 0}, {"share": 0.2, "profit": 1500}, {"share": 1, "profit": -90_000}],
    "share": 0.05,
    "best_size": 200,
    "best_share": 0.2,
    "at_best_size": 1500,
}
LOSS = {**PROFIT, "curve": [{"share": 0, "profit": 0}, {"share": 1, "profit": -50}], "best_size": 0, "best_share": 0}
CONVERSIONS = {"start": "2026-03-01", "curve": [{"day": "2026-03-02", "treated": 0.123, "control": 0.08}]}


def drawn(tag, given):
    return Template(f"{{% load charts %}}{{% {tag} %}}").render(Context({"given": given}))


@pytest.mark.parametrize(
    ("tag", "given", "across", "tip"),
    [
        ("reach_chart given", {"curve": STRONG}, "0% 5% 10% 15% 20%", "Top 5%:\nThis list finds 25%."),
        ("reach_chart given", [{"name": "blend", "title": "<b>", "curve": WEAK}], "0% 10% 20% 30% 40% 50%", "&lt;b"),
        ("profit_chart given 'GBP'", PROFIT, "0% 10% 20% 30%", "Top 20%, the best size: £1,500 profit"),
        ("profit_chart given None", LOSS, "0% 2% 4% 6% 8% 10%", "Top 10%: 5.00 loss"),
        ("conversion_chart given", CONVERSIONS, "0 1 2 3 4 5", "By day 2, 2 Mar 2026:\n12.3% of those exported."),
        ("loss_chart given", [{"training": 0.4, "held_out": 0.4}], "0 1 2 3 4 5", "Check 1:\n0.400"),
        ("calibration_chart given", [[0.01, 0.02], [0.3, 0.27]], "0% 10% 20% 30%", "Predicted 30.0%, real 27.0%"),
        ("people_map given", {"seed": [[0.8, 1]], "audience": [], "rest": [[0, 0]]}, "0 20 40 60 80 100", "of 80 out"),
    ],
)
def test_axes_are_even_and_labelled_and_points_have_tips(tag, given, across, tip):
    svg = drawn(tag, given)
    places, labels = zip(*re.findall(r'<text x="([\d.]+)" y="\d+" text-anchor="middle">(.*?)<', svg), strict=True)
    assert " ".join(labels) == across
    assert np.ptp(np.diff([float(place) for place in places])) < 0.2
    assert len(re.findall(r'class="axis-title"[^>]*>\w', svg)) == 2
    assert any(tip in text for text in re.findall(r'data-tip="([^"]*)"', svg))
