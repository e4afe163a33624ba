"""How to read a file of who converted: as orders or events, of which only who, when, whether and how much matter."""

import re
from dataclasses import asdict, replace

import polars as pl

from workers.reading.consent import NO, YES
from workers.reading.known_layouts import layout_of
from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import columns_named_for, fits, holds_dates, holds_flags, holds_numbers
from workers.reading.proposing.propose import propose
from workers.reading.proposing.tables import event_column
from workers.reading.proposing.unused_words import FEW_VALUES
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY, ORDERS, PROFILE
from workers.reading.source import Source
from workers.reading.values import parse_flags
from workers.reading.words import has_words, header_rank, is_understood, is_word, spelt, value_key

LOGS = (ORDERS, "events")
UNUSED_ROLES = ("consent", "refusal", PROFILE)
ROLES_IN_AD_TOOLS = {"conversion_time": "time", "conversion_value": "amount", "conversion_currency": "currency"}
NO_USERS = pl.DataFrame(schema={"user_id": pl.String, "email": pl.String})
ZERO = r"^\D*0[0.,]*\D*$"
# Such as 2027-05, 05/2027 and 13. Mai 2027.
LIKE_A_DATE = r"\b20\d\d[-/.]\d\d?(\b|T)|\d[-/.]20\d\d\b|\d\.? (de )?\p{L}{3,}\.?,? (de )?20\d\d\b"


def propose_conversions(source: Source, recipe: Recipe, people: dict[str, str]) -> Proposal:
    """Propose how to read a file of conversions. `people` has the role of each column that was found to name users."""
    answered = _defaults(source, recipe, people).with_answers(asdict(recipe))
    (proposal,) = propose([source], _with_default_meanings(answered, source), NO_USERS)
    # A row needs no product, order or amount to say that someone converted.
    proposal.doubts = [doubt for doubt in proposal.doubts if doubt.about not in ("sale", "missing", "consent")]
    for role in UNUSED_ROLES:
        for header in proposal.columns(role):
            proposal.roles[header] = IGNORE
            proposal.meanings.pop(header, None)
            proposal.doubts = [doubt for doubt in proposal.doubts if doubt.column != header]
    # The defaults were passed as answers, but only a person's own answers may settle a doubt.
    given = recipe.roles.get(proposal.table, {})
    proposal.answered = {header for header in proposal.answered if plain_name(header) in given} | _mapped(proposal)
    _doubt_date(proposal)
    _doubt_unreadable_dates(proposal)
    _doubt_outcomes(proposal)
    _doubt_no_purchase(proposal)
    return proposal


def for_later_files(recipe: Recipe) -> Recipe:
    """The part of a recipe that is safe to save for the next file of conversions.

    The next file may lack a mapped column, or have mended an ignored one. Answers about a whole file are dropped too:
    they hold its name, which may be a person's, and erasing that person would not reach it.
    """
    mapped = {plain_name(header): name.rpartition(".")[2] for name, header in recipe.mapping.items() if header}
    roles = {
        table: {name: role for name, role in (recipe.roles.get(table, {}) | mapped).items() if role != IGNORE}
        for table in LOGS
    }
    return replace(recipe, roles=roles, mapping={}, tables={})


def _mapped(proposal: Proposal) -> set[str]:
    """The columns whose role was given through the API."""
    recipe = proposal.recipe
    names = {*map(plain_name, recipe.mapping.values()), *recipe.roles.get("*", {})}
    return {header for header in proposal.source.headers if plain_name(header) in names}


def _defaults(source: Source, recipe: Recipe, people: dict[str, str]) -> Recipe:
    """A recipe that reads the source as a log, by the columns that name users, without its customers' own figures."""
    layout = layout_of(source.headers)
    saved = recipe.roles.get("events", {})
    has_saved_event = any(saved.get(plain_name(header)) == "event" for header in source.headers)
    by_content = "events" if has_saved_event or event_column(source, source.headers) else ORDERS
    table = layout.table if layout and layout.table in LOGS else by_content

    # Ids that match no user are another system's.
    roles = dict.fromkeys((*columns_named_for(source, "customer"), *columns_named_for(source, "visitor")), IGNORE)
    for header in source.headers:
        if _is_of_the_customer(source, header):
            roles[header] = IGNORE
        elif role := _role_in_ad_tools(source, header):
            roles[header] = role
    flags = [
        one for one in source.headers if is_word("conversions", "whether", one) and holds_flags(source.sample(one))
    ]
    # Beside another such column, or an order's number, a no may be about something else.
    if len(flags) == 1 and not columns_named_for(source, "order"):
        roles[flags[0]] = "status"
    by_name = {plain_name(header): role for header, role in (roles | people).items()}
    return Recipe(tables={source.key: table}, roles=dict.fromkeys(LOGS, by_name))


def _is_of_the_customer(source: Source, header: str) -> bool:
    """Whether a column is a lifetime total or a sign-up date. "Registration status" is not, having no digits."""
    if has_words("conversions", "of_a_lifetime", header):
        return True
    return has_words("conversions", "of_joining", header) and source.sample(header).str.contains(r"\d").any()


def _role_in_ad_tools(source: Source, header: str) -> str | None:
    role = ROLES_IN_AD_TOOLS.get(spelt(header))
    return role if role and fits(role, source.sample(header)) else None


def _with_default_meanings(recipe: Recipe, source: Source) -> Recipe:
    """Add default meanings for columns that say whether someone converted.

    They are added after the answers, since giving a column a role withdraws its values' meanings.
    """
    defaults = {}
    for header in source.headers:
        if is_word("conversions", "whether", header) or is_word("conversions", "how_many", header):
            counts = [value for value in source.sample(header).unique() if value_key(value).isdigit()]
            paid = dict.fromkeys((*YES, *map(value_key, counts)), "paid")
            defaults[plain_name(header)] = paid | dict.fromkeys((*NO, ""), IGNORE)
    if event := event_column(source, source.headers):
        defaults[plain_name(event)] = dict.fromkeys(("convert", "conversion", "converted"), "purchase")
    merged = {name: meanings | recipe.meanings.get(name, {}) for name, meanings in defaults.items()}
    return replace(recipe, meanings=recipe.meanings | merged)


def _doubt_date(proposal: Proposal) -> None:
    """Raise a doubt if the date may not be that of converting, since the window would then take in the wrong rows."""
    if proposal.layout or any(doubt.column == proposal.column("time") for doubt in proposal.doubts):
        return
    source = proposal.source
    chosen = proposal.column("time")
    others = [header for header in proposal.columns(IGNORE) if holds_dates(source.sample(header))]
    if not chosen:
        if others:
            proposal.doubt_role(
                others[0], "has dates, which may not be those on which they converted", ["time", IGNORE]
            )
        return
    may_be_of_account = has_words("conversions", "perhaps_of_an_account", chosen) and not proposal.column("order")
    rivals = [header for header in others if not has_words("conversions", "of_joining", header)]
    if may_be_of_account or (rivals and header_rank("time", chosen) != 0 and not proposal.column("order")):
        proposal.doubt_role(chosen, "may be when they signed up, and not when they converted", ["time", IGNORE])


def _doubt_unreadable_dates(proposal: Proposal) -> None:
    """Raise a doubt about dates that cannot be read, since every row counts in a file with no dates."""
    if proposal.column("time"):
        return
    for header in _unused_without_doubt(proposal):
        sample = proposal.source.sample(header)
        if holds_flags(sample) or sample.is_empty() or _is_of_the_customer(proposal.source, header):
            continue
        if header_rank("time", header) is not None or sample.str.contains(LIKE_A_DATE).sum() > len(sample) / 2:
            why = "has dates that cannot be read. Write them as YYYY-MM-DD, or every row will count, whatever its day"
            proposal.doubt_role(header, why, [IGNORE])


def _doubt_outcomes(proposal: Proposal) -> None:
    """Raise a doubt about unused columns that may say who converted, since a list may have everyone on it."""
    if proposal.layout:
        return
    for header in _unused_without_doubt(proposal):
        if role := _role_as_outcome(proposal, header):
            proposal.doubt_role(header, "may say who converted and who did not", [role, IGNORE])


def _unused_without_doubt(proposal: Proposal) -> list[str]:
    doubted = {doubt.column for doubt in proposal.doubts}
    return [header for header in proposal.columns(IGNORE) if header not in doubted]


def _role_as_outcome(proposal: Proposal, header: str) -> str | None:
    """The role by which an unused column would leave some rows out, if it may be meant to."""
    sample = proposal.source.sample(header)
    if sample.is_empty():
        return None
    has_blanks = proposal.rows[header].has_nulls()
    is_of_converting = has_words("conversions", "of_converting", header) and not proposal.column("order")
    if holds_flags(sample):
        is_known = is_understood(header) or re.search("marketing|newsletter|consent", spelt(header))
        has_a_no = has_blanks or not parse_flags(sample).all()
        return "status" if has_a_no and (is_of_converting or not is_known) else None
    if not is_of_converting or holds_dates(sample):
        return None
    if not holds_numbers(sample):
        return "status" if 2 <= sample.n_unique() + has_blanks <= FEW_VALUES else None
    if any(map(proposal.column, MONEY)) or not (has_blanks or sample.str.contains(ZERO).any()):
        return None
    return "status" if is_word("conversions", "how_many", header) else "amount"


def _doubt_no_purchase(proposal: Proposal) -> None:
    header = proposal.column("event")
    if header and not {"purchase", ""} & set(proposal.meanings[header].values()):
        text = f"No event in the column “{header}” is a purchase. Mark as one the event that counts as converting."
        proposal.doubts.append(Doubt(text, f'--value "{header}:EVENT=purchase"', header, "meaning"))
