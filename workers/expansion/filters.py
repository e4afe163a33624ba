"""Who may be in an audience at all, decided before it is sized."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from workers.core.errors import BadInput
from workers.expansion.request import NOBODY, read_people
from workers.expansion.stages import Filters, WhoIsListed
from workers.reading.contacts import COUNTRY_HEADER, country_code
from workers.universe.period import period_of_version
from workers.universe.version import MEMBERS, scan_table

NO_COUNTRIES = "The users have no country column in which they differ, so there is nothing to filter by."
NO_TIMES = "This universe has no events with times, so recent activity cannot be told."


def left_out(listed: WhoIsListed) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those who are on a list to exclude, and those who fail a filter."""
    lists = [read_people(folder).select("key") for folder in (listed.exclude, *listed.excluded_seeds)]
    filtered = filtered_out(listed.filters) if listed.filters else NOBODY
    outside = read_people(listed.outside_segments).select("key")
    return pl.concat([NOBODY, *lists]), pl.concat([filtered, outside])


def filtered_out(filters: Filters) -> pl.DataFrame:
    """The keys of the users who fail a filter, or lack the data that it needs."""
    everyone = pl.read_parquet(filters.version / MEMBERS).select("key")
    passing = []
    if filters.countries:
        passing.append(_in_countries(filters.version, filters.countries))
    if filters.active_days:
        passing.append(_active(filters.version, filters.active_days))
    failing = [everyone.join(keys, on="key", how="anti") for keys in passing]
    return pl.concat([everyone.clear(), *failing])


def country_column(version: Path) -> str | None:
    columns = scan_table(version, "users").collect_schema()
    return next((name for name in columns if re.search(COUNTRY_HEADER, name)), None)


def has_timed_events(version: Path) -> bool:
    return "timestamp" in scan_table(version, "events").collect_schema()


def _in_countries(version: Path, countries: Sequence[str]) -> pl.DataFrame:
    column = country_column(version)
    if not column:
        raise BadInput(NO_COUNTRIES)
    users = scan_table(version, "users")
    people = users.select(key="user_id", country=pl.col(column).cast(pl.String)).collect()
    known = people["country"].drop_nulls().unique()
    spellings = []
    for wanted in countries:
        same = [name for name in known if _normalised(name) == _normalised(wanted)]
        if not same:
            examples = ", ".join(known.sort().head(5))
            raise BadInput(f"No user's country is “{wanted}”. There are, for example: {examples}.")
        spellings += same
    return people.filter(pl.col("country").is_in(spellings))


def _normalised(country: str) -> str:
    return country_code(country) or country.lower()


def _active(version: Path, days: int) -> pl.DataFrame:
    events = scan_table(version, "events")
    period = period_of_version(version)
    if not period or not has_timed_events(version):
        raise BadInput(NO_TIMES)
    return events.filter(period.in_last(days)).select(key="user_id").unique().collect()
