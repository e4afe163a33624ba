"""From an upload's sources to a proposal for each."""

import polars as pl

from workers.core.errors import BadInput
from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.added_columns import add_columns, doubt_amounts_in_json
from workers.reading.proposing.answered import doubt_lost_columns, take_answers, with_own_keys
from workers.reading.proposing.consent import propose_consent
from workers.reading.proposing.currency import doubt_cents, give_currency_meanings
from workers.reading.proposing.evidence import assign_named, columns_named_for
from workers.reading.proposing.happened import give_event_meanings, propose_event, propose_order_by_values, propose_time
from workers.reading.proposing.money import propose_money
from workers.reading.proposing.order_lines import with_order_lines
from workers.reading.proposing.statuses import propose_statuses, propose_statuses_of_purchases
from workers.reading.proposing.tables import choose_table, doubt_customer_files, doubt_unread_orders, table_options
from workers.reading.proposing.unused_words import doubt_unused_words
from workers.reading.proposing.who import (
    PEOPLE_TABLES,
    doubt_if_nobody,
    doubt_shared_ids,
    join_by_values,
    propose_who,
    take_ids_in_use,
)
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY, ORDERS, PROFILE, ROLE_OF_COLUMN
from workers.reading.schema import TABLES
from workers.reading.source import Source
from workers.reading.words import header_rank, spelt, value_key


def propose(sources: list[Source], recipe: Recipe, known: pl.DataFrame) -> list[Proposal]:
    """Propose how to read each source. `known` has the `user_id` and `email` of the universe's present users."""
    sources = with_order_lines(with_own_keys(sources, recipe), recipe)
    proposals = [choose_table(source, recipe) for source in sources]
    _pass_over_stray_lists(proposals)
    doubt_unread_orders(proposals)
    doubt_customer_files(proposals)
    used = [proposal for proposal in proposals if proposal.table != IGNORE]
    for proposal in used:
        add_columns(proposal)
        take_answers(proposal)
        _take_documented(proposal)
        _take_layout(proposal)
        propose_who(proposal)
        if proposal.table in (ORDERS, "events"):
            assign_named(proposal, "item", "title", "category")
            if not proposal.layout:
                assign_named(proposal, "order", "quantity")
    join_by_values(used)
    take_ids_in_use(used, known)
    for proposal in used:
        doubt_if_nobody(proposal)
        doubt_shared_ids(proposal)
        _propose_rest(proposal)
        _doubt_missing(proposal)
    _doubt_purchases_twice(used)
    give_currency_meanings([one for one in used if one.table in (ORDERS, "events")], recipe)
    doubt_lost_columns(used, recipe)
    for proposal in proposals:
        _assign_leftovers(proposal)
    return proposals


def _assign_leftovers(proposal: Proposal) -> None:
    """Keep the columns without a role if they describe users, items or an impression's context. Ignore the rest."""
    keeps_all = proposal.table in (*PEOPLE_TABLES, "items")
    for header in proposal.free:
        is_context = proposal.table == "impressions" and plain_name(header).startswith("context_")
        proposal.roles[header] = PROFILE if keeps_all or is_context else IGNORE


def _pass_over_stray_lists(proposals: list[Proposal]) -> None:
    """Ignore a seed or an earlier audience that lies beside documented tables, lest it become a second users table."""
    if not any(proposal.source.has_tables_own_name and proposal.is_documented for proposal in proposals):
        return
    for proposal in proposals:
        source = proposal.source
        if proposal.table == "users" and not (source.named or proposal.layout or source.key in proposal.recipe.tables):
            trial = Proposal(source, proposal.recipe, "users")
            propose_who(trial)
            propose_consent(trial)
            is_a_list = {"rank", "score"} <= set(source.headers) or len(source.headers) <= 2
            if not trial.meanings and (is_a_list or any(other.source.named == "users" for other in proposals)):
                proposal.table = IGNORE


def _take_documented(proposal: Proposal) -> None:
    """Give the columns that have a documented table's headers their roles."""
    if proposal.table not in TABLES or (proposal.layout and not proposal.is_documented):
        return
    spec = TABLES[proposal.table]
    # "phone" itself comes before "mobile".
    for header in sorted(proposal.free, key=lambda header: plain_name(header) not in spec.kinds):
        column = spec.column_for(header.partition(" (column ")[0])
        role = ROLE_OF_COLUMN.get(column or "", column)
        if not column or not role:
            continue
        if column in spec.required and proposal.column(role) and role not in proposal.closed:
            if proposal.column(role) not in proposal.answered:
                raise BadInput(f"{proposal.source.name} has two {column} columns. Keep one.")
        elif not proposal.column(role):
            proposal.assign(header, role)


def _take_layout(proposal: Proposal) -> None:
    """Give the columns of a known vendor's export their roles."""
    layout = proposal.layout
    if not layout:
        return
    headers = {spelt(header): header for header in reversed(proposal.free)}

    def present(names: list[str]) -> list[str]:
        found = [headers[name] for name in names if name in headers]
        found = [header for header in found if proposal.recipe.consent.get(plain_name(header)) != IGNORE]
        return sorted(found, key=lambda header: proposal.source.sample(header).is_empty())

    for role, names in layout.roles.items():
        for header in present(names):
            proposal.assign(header, role)
    for role, names in layout.either.items():
        for place, header in enumerate(present(names)):
            proposal.assign(header, IGNORE if place else role)


def _propose_rest(proposal: Proposal) -> None:
    if proposal.table in PEOPLE_TABLES:
        propose_consent(proposal)
        if not proposal.column("time"):
            updated = columns_named_for(proposal.source, "updated", proposal.free)
            if updated:
                proposal.assign(updated[0], "time")
    elif proposal.table in (ORDERS, "events"):
        _propose_lines(proposal)
    else:
        wanted = [role for role in ("item", "time", "title", "category", "price") if proposal.wants(role)]
        assign_named(proposal, *wanted)


def _propose_lines(proposal: Proposal) -> None:
    propose_time(proposal)
    if proposal.table == "events":
        propose_event(proposal)
    else:
        propose_order_by_values(proposal)
    # Beside a documented value and event, nothing else has a say in what was bought for how much.
    if proposal.is_documented and not proposal.layout and proposal.column("amount"):
        for header in proposal.columns("quantity"):
            proposal.assign(header, IGNORE)
        assign_named(proposal, "currency")
    else:
        propose_money(proposal)
        doubt_cents(proposal)
    doubt_amounts_in_json(proposal)
    give_event_meanings(proposal)
    if proposal.column("event"):
        propose_statuses_of_purchases(proposal)
    else:
        propose_statuses(proposal)
    propose_consent(proposal)
    if proposal.table == ORDERS:
        doubt_unused_words(proposal)
    if proposal.table == ORDERS and proposal.recipe.profile is None:
        for header in proposal.free:
            if header_rank(PROFILE, header) is not None:
                proposal.assign(header, PROFILE)


def _doubt_missing(proposal: Proposal) -> None:
    """Raise a doubt about each missing column without which the table means nothing."""
    says_what_happened = any(map(proposal.column, ("item", "title", "order", "event", *MONEY)))
    if proposal.table in (ORDERS, "events") and not says_what_happened:
        text = "It has no item_id column, nor one for an order or an amount."
        proposal.doubts.append(Doubt(text, "--map item=COLUMN or --map amount=COLUMN", about="sale"))
    if proposal.table not in TABLES:
        return
    required = TABLES[proposal.table].required
    for column in required:
        if column == "user_id" or proposal.column(ROLE_OF_COLUMN.get(column, column)):
            continue
        text = f"has no {column} column. Its header must name: {', '.join(required)}."
        if len(proposal.source.headers) < len(required):
            raise BadInput(f"{proposal.source.name} {text}")
        proposal.doubts.append(Doubt(f"It {text}", f"--map {proposal.table}.{column}=COLUMN", about="missing"))


def _doubt_purchases_twice(proposals: list[Proposal]) -> None:
    """Raise doubts where a log of events beside the orders may record the same purchases."""
    orders = [proposal for proposal in proposals if proposal.table == ORDERS]
    logs = [proposal for proposal in proposals if proposal.table == "events"]
    if not orders:
        return
    why = f"may repeat the purchases of {orders[0].source.name}"
    for log in logs:
        if header := log.column("event"):
            _doubt_purchase_events(log, header, why)
        elif log.source.key not in log.recipe.tables:
            text = f"Its events have no names, so they count as purchases, and {why}."
            log.doubts.append(Doubt(text, table_options(log.source, [IGNORE, "events"])))


def _doubt_purchase_events(log: Proposal, header: str, why: str) -> None:
    answers = log.recipe.meanings.get(plain_name(header), {})
    for name, meaning in log.meanings.get(header, {}).items():
        if meaning in ("purchase", "refund") and value_key(name) not in answers:
            text = f"The event “{name}” in the column “{header}” {why}."
            option = f'--value "{header}:{name}=ignore", or ={meaning} to count both'
            log.doubts.append(Doubt(text, option, header, about="meaning"))
