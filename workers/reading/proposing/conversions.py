"""How to read a file of who converted: as orders or events, of which only who, when, whether and how much matter."""

import re
from dataclasses import asdict

import polars as pl

from workers.reading.consent import NO, YES
from workers.reading.known_layouts import layout_of
from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import holds_dates, holds_flags, named
from workers.reading.proposing.propose import propose
from workers.reading.proposing.tables import event_column
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, ORDERS, PROFILE
from workers.reading.source import Source
from workers.reading.values import parse_flags
from workers.reading.words import has_words, header_rank, is_understood, spelt

LOGS = (ORDERS, "events")
UNUSED_ROLES = ("consent", "refusal", PROFILE)
NOBODY = pl.DataFrame(schema={"user_id": pl.String, "email": pl.String})


def propose_conversions(source: Source, recipe: Recipe, people: dict[str, str]) -> Proposal:
    """`people` gives a role to each column whose values were found to name the universe's users."""
    (proposal,) = propose([source], _defaults(source, people).with_answers(asdict(recipe)), NOBODY)
    # A row needs no product, order or amount to say that someone converted.
    proposal.doubts = [doubt for doubt in proposal.doubts if doubt.about not in ("sale", "missing", "consent")]
    for role in UNUSED_ROLES:
        for header in proposal.columns(role):
            proposal.roles[header] = IGNORE
            proposal.meanings.pop(header, None)
            proposal.doubts = [doubt for doubt in proposal.doubts if doubt.column != header]
    # The defaults passed for answers, but only a person's settle a doubt.
    given = recipe.roles.get(proposal.table, {})
    proposal.answered = {header for header in proposal.answered if plain_name(header) in given} | _mapped(proposal)
    _doubt_date(proposal)
    _doubt_flags(proposal)
    _doubt_no_purchase(proposal)
    return proposal


def _mapped(proposal: Proposal) -> set[str]:
    """The columns whose role was given through the API."""
    recipe = proposal.recipe
    names = {*map(plain_name, recipe.mapping.values()), *recipe.roles.get("*", {})}
    return {header for header in proposal.source.headers if plain_name(header) in names}


def _defaults(source: Source, people: dict[str, str]) -> Recipe:
    layout = layout_of(source.headers)
    by_content = "events" if event_column(source, source.headers) else ORDERS
    table = layout.table if layout and layout.table in LOGS else by_content

    # Ids that match no user are another system's.
    roles = dict.fromkeys((*named(source, "customer"), *named(source, "visitor")), IGNORE)
    meanings = {}
    for header in source.headers:
        if has_words("conversions", "of_a_lifetime", header) or has_words("conversions", "of_joining", header):
            roles[header] = IGNORE
        elif has_words("conversions", "whether", header) and holds_flags(source.sample(header)):
            roles[header] = "status"
            meanings[plain_name(header)] = {**dict.fromkeys(YES, "paid"), **dict.fromkeys((*NO, ""), IGNORE)}
    if event := event_column(source, source.headers):
        meanings[plain_name(event)] = dict.fromkeys(("convert", "conversion", "converted"), "purchase")
    by_name = {plain_name(header): role for header, role in (roles | people).items()}
    return Recipe(tables={source.key: table}, roles=dict.fromkeys(LOGS, by_name), meanings=meanings)


def _doubt_date(proposal: Proposal) -> None:
    """Without the right date, the window would take in the wrong rows, or all of them."""
    if proposal.layout or any(doubt.column == proposal.column("time") for doubt in proposal.doubts):
        return
    source = proposal.source
    chosen = proposal.column("time")
    others = [header for header in proposal.columns(IGNORE) if holds_dates(source.sample(header))]
    if not chosen:
        for header in others[:1]:
            proposal.doubt_role(header, "has dates, which may not be those on which they converted", ["time", IGNORE])
        return
    # With no order that it could be of, what was created may be the customer's account.
    may_be_of_account = "creat" in spelt(chosen) and not proposal.column("order")
    rivals = [header for header in others if not has_words("conversions", "of_joining", header)]
    if may_be_of_account or (rivals and header_rank("time", chosen) != 0 and not proposal.column("order")):
        proposal.doubt_role(chosen, "may be when they signed up, and not when they converted", ["time", IGNORE])


def _doubt_flags(proposal: Proposal) -> None:
    doubted = {doubt.column for doubt in proposal.doubts}
    for header in proposal.columns(IGNORE):
        sample = proposal.source.sample(header)
        is_known = proposal.layout or is_understood(header) or re.search("marketing|newsletter|consent", spelt(header))
        if not is_known and header not in doubted and holds_flags(sample) and not parse_flags(sample).all():
            proposal.doubt_role(header, "may say who converted and who did not", ["status", IGNORE])


def _doubt_no_purchase(proposal: Proposal) -> None:
    header = proposal.column("event")
    if header and not {"purchase", ""} & set(proposal.meanings[header].values()):
        text = f"No event in the column “{header}” is a purchase. Mark as one the event that counts as converting."
        proposal.doubts.append(Doubt(text, f'--value "{header}:EVENT=purchase"', header, "meaning"))
