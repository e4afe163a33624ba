"""Every reader of events takes their meaning from one table, and their names in one spelling."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests import pipeline
from workers.features import DAY, Options
from workers.features.catalogue import Catalogue
from workers.features.history import FeatureHistory
from workers.features.log import CONVERTED, live_log
from workers.reading.events import EVENT_TYPES, WEIGHTS, event_name
from workers.seeds.item_exclusions import HAS_OR_BLOCKS
from workers.universe.meanings import MEANINGS


def log_of(names, times):
    events = [
        {"user": 0, "item_id": "i", "time": time, "event": name, "request_id": "", "dwell_seconds": None, "context": {}}
        for name, time in zip(names, times, strict=True)
    ]
    return live_log(events, Catalogue.read({}), contexts=[], weights={})


def test_no_name_has_two_types():
    assert sum(len(event_type.names.split()) for event_type in EVENT_TYPES) == len(WEIGHTS)


@pytest.mark.parametrize("name", ["purchase", "order", "convert", "subscribe"])
def test_a_conversion_is_one_to_features_outcomes_and_item_audiences(name):
    assert log_of([name], [0]).having(CONVERTED).all()
    assert MEANINGS[name] == "convert"
    assert name in HAS_OR_BLOCKS


def test_a_live_event_is_named_as_a_loaded_one_is(tmp_path):
    full_width_view = "\uff36\uff49\uff45\uff57"
    written = ["Add to cart", "Page-View", "Purchased.", full_width_view]
    events = pl.DataFrame({"event": written}).with_columns(
        user_id=pl.lit("u"), item_id=pl.lit("i"), timestamp=datetime(2026, 1, 1)
    )
    loaded = FeatureHistory(pipeline.load(tmp_path, events=events), Options(), []).tables["events"].collect()
    assert set(loaded["event"]) == set(map(event_name, written)) == {"add_to_cart", "page_view", "purchased", "view"}


def test_a_mistyped_year_does_not_move_the_end_of_a_small_log():
    last_day = date.today() - timedelta(days=10)
    end = int(datetime.combine(last_day, datetime.min.time(), UTC).timestamp() * 1000)
    times = np.append(end - DAY * np.arange(20), end + 365 * DAY)
    assert log_of(["view"] * len(times), times).end == end
