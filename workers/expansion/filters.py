"""Who may be in an audience at all, decided before it is sized."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from workers.errors import BadInput
from workers.expansion.request import NOBODY, read_people
from workers.reading.contacts import COUNTRY_HEADER, country_code
from workers.tables.period import period_of_version
from workers.tables.version import MEMBERS, earlier_rows

NO_COUNTRIES = "The users have no country column in which they differ, so there is nothing to filter by."
NO_TIMES = "This universe has no events with times, so recent activity cannot be told."


def left_out(excluded: Sequence[Path | None], filters: dict[str, Any] | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those who are on one of these lists, and those who fail a filter."""
    named = pl.concat([NOBODY, *(read_people(folder).select("key") for folder in excluded)])
    return named, filtered_out(**filters) if filters else NOBODY


def filtered_out(version: Path, countries: list[str], active_days: int | None) -> pl.DataFrame:
    """The keys of those who fail a filter, or of whom it is not known."""
    everyone = pl.read_parquet(version / MEMBERS).select("key")
    passing = [_in_countries(version, countries)] if countries else []
    passing += [_active(version, active_days)] if active_days else []
    return pl.concat([everyone.clear(), *(everyone.join(keys, on="key", how="anti") for keys in passing)])


def country_column(version: Path) -> str | None:
    columns = earlier_rows(version, "users").collect_schema()
    return next((name for name in columns if re.search(COUNTRY_HEADER, name)), None)


def has_timed_events(version: Path) -> bool:
    return "timestamp" in earlier_rows(version, "events").collect_schema()


def _in_countries(version: Path, countries: list[str]) -> pl.DataFrame:
    if not (column := country_column(version)):
        raise BadInput(NO_COUNTRIES)
    users = earlier_rows(version, "users")
    people = users.select(key="user_id", country=pl.col(column).cast(pl.String)).collect()
    known, spellings = people["country"].drop_nulls().unique(), []
    for wanted in countries:
        same = [name for name in known if _as_one(name) == _as_one(wanted)]
        if not same:
            raise BadInput(
                f"No user's country is “{wanted}”. There are, for example: {', '.join(known.sort().head(5))}."
            )
        spellings += same
    return people.filter(pl.col("country").is_in(spellings))


def _as_one(country: str) -> str:
    return country_code(country) or country.lower()


def _active(version: Path, days: int) -> pl.DataFrame:
    events = earlier_rows(version, "events")
    period = period_of_version(version)
    if not period or not has_timed_events(version):
        raise BadInput(NO_TIMES)
    return events.filter(period.in_last(days)).select(key="user_id").unique().collect()
