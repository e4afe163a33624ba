"""How an audience was defined, in words, with every exclusion and filter."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from audiences.core.accounts.models import Account
from audiences.core.wording import people_count
from audiences.expansions import handover
from audiences.expansions.models import Audience
from audiences.expansions.segment_rules import sentence_of
from audiences.expansions.viewing import may_change
from audiences.seeds.models import Seed
from audiences.universes import access
from workers.core.manifest import Summary
from workers.core.wording import counted, format_date
from workers.exports.size import Size
from workers.reading.events import PURCHASES

WHO = "Who"
SIZE = "How many"
ONLY = "Only"
LEFT_OUT = "Left out"
ALSO = "Also"


@dataclass(frozen=True)
class Clause:
    title: str
    text: str
    # The page of the seed or segment that it names.
    url: str | None = None


def definition_of(account: Account, audience: Audience, report: Summary) -> list[Clause]:
    """`report` is as this account sees it. A list that the account may not open goes unnamed."""
    is_own = may_change(account, audience)
    return [
        *_who(account, audience, report, is_own),
        *_size(audience),
        *_filters(account, audience),
        *_exclusions(account, audience, is_own),
        *_settings(audience, is_own),
    ]


def _who(account: Account, audience: Audience, report: Summary, is_own: bool) -> Iterator[Clause]:
    if audience.is_segment:
        yield Clause(WHO, sentence_of(audience) if is_own else "People who meet a rule of the team that shared this")
    elif prediction := report.get("prediction"):
        yield Clause(WHO, _predicted(prediction))
    elif item := audience.options.get("item"):
        yield Clause(WHO, f"People most likely to want {item}, going by who chose it or similar products")
    elif not is_own:
        yield Clause(WHO, "People most like a list of the team that shared this")
    else:
        seed = handover.visible_seed(account, audience.seed)
        name = f"the seed “{seed}”" if seed else "its seed"
        text = f"People most like the {report['matched']:,} in {name}"
        yield Clause(WHO, text, seed.get_absolute_url() if seed else None)
        if report["forecast"] and report["forecast"]["definition"]:
            yield Clause(
                WHO, f"In earlier data, people counted as like the seed if they {report['forecast']['definition']}"
            )


def _predicted(prediction: Summary) -> str:
    act = "buy" if prediction["event"] in PURCHASES else f"do “{prediction['event'].replace('_', ' ')}”"
    who = "expected to spend most" if prediction.get("value") else f"most likely to {act}"
    end = format_date(date.fromisoformat(prediction["end"]))
    return f"People {who} in the {counted(prediction['days'], 'day')} after {end}"


def _size(audience: Audience) -> Iterator[Clause]:
    if audience.is_segment:
        return
    size = Size.parse(audience.size)
    available, _ = audience.glance()
    top = f"{size.people:,}" if size.people else f"{size.percent}%"
    less = f", less the top {size.start}%" if size.start else ""
    yield Clause(SIZE, f"The top {top} of {available:,} people{less}")


def _filters(account: Account, audience: Audience) -> Iterator[Clause]:
    options = audience.options
    if countries := options.get("countries"):
        yield Clause(ONLY, f"People in {', '.join(countries)}")
    if days := options.get("active_days"):
        yield Clause(ONLY, f"People active in the last {counted(days, 'day')}")
    yield from _lists(account, ONLY, Audience, options.get("only_segments") or [])


def _exclusions(account: Account, audience: Audience, is_own: bool) -> Iterator[Clause]:
    if audience.kind == "product":
        yield Clause(LEFT_OUT, "People who already have it, or have blocked it")
    if audience.kind == "lookalike":
        yield Clause(LEFT_OUT, "The seed’s own members")
    for role, about in (("exclude", "An uploaded list"), ("unlike", "An uploaded list of people to be unlike")):
        if folder := getattr(audience, role):
            yield Clause(LEFT_OUT, f"{about}: {_matched(folder.summary)}" if is_own else about)
    yield from _lists(account, LEFT_OUT, Seed, audience.excluded_seed_ids)
    yield from _lists(account, LEFT_OUT, Audience, audience.options.get("excluded_segments") or [])
    yield Clause(LEFT_OUT, "Everyone who has opted out")


def _matched(match: Summary) -> str:
    people = f"{people_count(match['matched'])} people" if match["matched"] else "nobody"
    return f"{people} ({counted(match['unmatched'], 'row')} matched nobody)" if match["unmatched"] else people


def _lists(account: Account, title: str, model: type[Seed | Audience], numbers: list[int]) -> Iterator[Clause]:
    kind = "seed" if model is Seed else "segment"
    for number in numbers:
        if work := access.visible(account, model).filter(pk=number).first():
            yield Clause(title, f"People in the {kind} “{work}”", work.get_absolute_url())
        else:
            yield Clause(title, f"People in a {kind} that is another team’s, or has been deleted")


def _settings(audience: Audience, is_own: bool) -> Iterator[Clause]:
    if is_own and audience.folder.summary.get("weighed"):
        yield Clause(ALSO, "Members of higher value count for more")
    if audience.options.get("restricted"):
        yield Clause(ALSO, "Made without age, gender or postcode")
