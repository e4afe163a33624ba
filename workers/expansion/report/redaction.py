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
# How `reasons.py` words a reason. Reports of earlier releases say "likes".
REASON_PATTERNS = {
    "items": r"(?:bought|showed interest in|likes) (.*)",
    "labels": r"labelled (.*)",
    "words": r"writes “(.*)”",
    "traits": r"(.*?: .*)",
}
SECTION_OF_GIVE_AWAY = {
    "item": "items",
    "disliked": "items",
    "event": "events",
    "label": "labels",
    "word": "words",
    "column": "traits",
}


def redacted(report: Summary, version: Path, policy: Policy) -> Summary:
    """The report without the traits, give-aways and reasons that the policy now withholds."""
    traits = report.get("traits") or []
    give_aways = report.get("give_aways") or []
    groups = report.get("groups") or []
    phrase_lists = [*report["reasons"].values(), *(group["traits"] for group in groups)]
    mentioned = {_of_reason(phrase) for phrases in phrase_lists for phrase in phrases}
    mentioned |= {_of_trait(trait) for trait in traits}
    mentioned |= {_of_give_away(give_away) for give_away in give_aways}
    hidden = _hidden(mentioned, version, policy)
    if not hidden:
        return report

    def kept(phrases: list[str]) -> list[str]:
        return [phrase for phrase in phrases if _of_reason(phrase) not in hidden]

    parts = {
        "traits": [trait for trait in traits if _of_trait(trait) not in hidden],
        "give_aways": [one for one in give_aways if _of_give_away(one) not in hidden],
        "groups": [{**group, "traits": kept(group["traits"])} for group in groups],
        "reasons": {key: kept(phrases) for key, phrases in report["reasons"].items()},
    }
    return {name: parts.get(name, part) for name, part in report.items()}


def _of_trait(trait: Summary) -> Trait:
    return trait["section"], trait["name"]


def _of_give_away(give_away: Summary) -> Trait:
    return SECTION_OF_GIVE_AWAY.get(give_away["kind"], ""), give_away["name"]


def _of_reason(phrase: str) -> Trait:
    for section, pattern in REASON_PATTERNS.items():
        if match := re.fullmatch(pattern, phrase, re.DOTALL):
            return section, match[1]
    return "", phrase


def _hidden(traits: set[Trait], version: Path, policy: Policy) -> set[Trait]:
    def names(section: str) -> list[str]:
        return [name for its_section, name in traits if its_section == section]

    hidden = {
        "items": _hidden_items(names("items"), version, policy),
        "events": policy.withheld("event", names("events")),
        "labels": policy.withheld("label", names("labels")),
        "words": policy.withheld("label", names("words")),
        "traits": _hidden_profiles(names("traits"), policy),
    }
    return {(section, name) for section, found in hidden.items() for name in found}


def _hidden_items(titles: list[str], version: Path, policy: Policy) -> Iterable[str]:
    """The names of the withheld items among these. A report names an item by its title, or else by its id."""
    if not titles:
        return []
    listed = pl.DataFrame(schema={"item_id": pl.String})
    items = loaded_tables(version, ["items"]).get("items")
    if items is not None:
        listed = items.filter(pl.any_horizontal(pl.col("^(item_id|title)$").is_in(titles))).collect()
    known = {name for row in listed.select("^(item_id|title)$").rows() for name in row}
    unlisted = pl.DataFrame({"item_id": [title for title in titles if title not in known]}, {"item_id": pl.String})
    withheld = judge_items(pl.concat([listed, unlisted], how="diagonal"), policy).filter("withheld")
    return [*withheld["title"], *withheld["name"]]


def _hidden_profiles(names: list[str], policy: Policy) -> Iterable[str]:
    """The withheld ones among these names. Each is "column: value" or a column alone, with spaces for underscores."""
    traits = pl.Series(names, dtype=pl.String)
    columns = traits.str.split(": ").list.first().str.replace_all(" ", "_")
    values = traits.str.replace(r"^.*?(: |$)", "")
    judged = policy.judge("column", columns)
    by_value = policy.judge("label", values)["withheld"] & ~policy.clears("column", pl.col("name"))
    return judged.with_columns(trait=traits).filter(pl.col("withheld") | by_value)["trait"]
