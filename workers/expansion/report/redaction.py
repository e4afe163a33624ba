"""Take out of a stored report what has become sensitive since it, or its build, was made."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from workers.core.manifest import Summary
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy
from workers.universe.sensitive.withholding import loaded_tables

# A trait's section and its name.
Trait = tuple[str, str]
# How `traits.py` words a reason.
REASONS = {"items": r"likes (.*)", "labels": r"labelled (.*)", "words": r"writes “(.*)”", "traits": r"(.*?: .*)"}
GIVE_AWAYS = {
    "item": "items",
    "disliked": "items",
    "event": "events",
    "label": "labels",
    "word": "words",
    "column": "traits",
}


def redacted(report: Summary, version: Path, policy: Policy) -> Summary:
    traits, give_aways, groups = (report.get(part) or [] for part in ("traits", "give_aways", "groups"))
    phrases = [*report["reasons"].values(), *(group["traits"] for group in groups)]
    named = {_of_reason(phrase) for own in phrases for phrase in own}
    named |= {_of_trait(trait) for trait in traits} | {_of_give_away(one) for one in give_aways}
    if not (hidden := _hidden(named, version, policy)):
        return report

    def kept(own: list[str]) -> list[str]:
        return [phrase for phrase in own if _of_reason(phrase) not in hidden]

    parts = {
        "traits": [trait for trait in traits if _of_trait(trait) not in hidden],
        "give_aways": [one for one in give_aways if _of_give_away(one) not in hidden],
        "groups": [{**group, "traits": kept(group["traits"])} for group in groups],
        "reasons": {key: kept(own) for key, own in report["reasons"].items()},
    }
    return {name: parts.get(name, part) for name, part in report.items()}


def _of_trait(trait: Summary) -> Trait:
    return trait["section"], trait["name"]


def _of_give_away(give_away: Summary) -> Trait:
    return GIVE_AWAYS.get(give_away["kind"], ""), give_away["name"]


def _of_reason(phrase: str) -> Trait:
    for section, pattern in REASONS.items():
        if match := re.fullmatch(pattern, phrase, re.DOTALL):
            return section, match[1]
    return "", phrase


def _hidden(traits: set[Trait], version: Path, policy: Policy) -> set[Trait]:
    def names(section: str) -> list[str]:
        return [name for own, name in traits if own == section]

    hidden = {
        "items": _hidden_items(names("items"), version, policy),
        "events": policy.withheld("event", names("events")),
        "labels": policy.withheld("label", names("labels")),
        "words": policy.withheld("label", names("words")),
        "traits": _hidden_profiles(names("traits"), policy),
    }
    return {(section, name) for section, found in hidden.items() for name in found}


def _hidden_items(titles: list[str], version: Path, policy: Policy) -> Iterable[str]:
    """A report calls an item by its title, or by its id if it has none."""
    if not titles:
        return []
    listed = pl.DataFrame(schema={"item_id": pl.String})
    if (items := loaded_tables(version, ["items"]).get("items")) is not None:
        listed = items.filter(pl.any_horizontal(pl.col("^(item_id|title)$").is_in(titles))).collect()
    known = {name for row in listed.select("^(item_id|title)$").rows() for name in row}
    unlisted = pl.DataFrame({"item_id": [title for title in titles if title not in known]}, {"item_id": pl.String})
    withheld = judge_items(pl.concat([listed, unlisted], how="diagonal"), policy).filter("withheld")
    return [*withheld["title"], *withheld["name"]]


def _hidden_profiles(names: list[str], policy: Policy) -> Iterable[str]:
    """Each is "column: value", with spaces for the column's underscores, or a column alone."""
    traits = pl.Series(names, dtype=pl.String)
    columns = traits.str.split(": ").list.first().str.replace_all(" ", "_")
    values = traits.str.replace(r"^.*?(: |$)", "")
    judged = policy.judge("column", columns)
    by_value = policy.judge("label", values)["withheld"] & ~policy.clears("column", pl.col("name"))
    return judged.with_columns(trait=traits).filter(pl.col("withheld") | by_value)["trait"]
