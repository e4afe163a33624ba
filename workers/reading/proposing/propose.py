"""From an upload's sources to a proposal for each."""

from dataclasses import replace

import polars as pl

from workers.errors import BadInput
from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.consent import propose_consent
from workers.reading.proposing.evidence import assign_named, named
from workers.reading.proposing.happened import give_event_meanings, propose_event, propose_statuses, propose_time
from workers.reading.proposing.money import propose_money
from workers.reading.proposing.tables import choose_table, doubt_unread_orders
from workers.reading.proposing.who import OF_PEOPLE, doubt_if_nobody, join_by_values, propose_who, take_ids_in_use
from workers.reading.recipe import ANY, Recipe
from workers.reading.roles import IGNORE, MONEY, ORDERS, PROFILE, ROLE_OF_COLUMN, ROLES, ROLES_OF, WHO
from workers.reading.schema import TABLES
from workers.reading.source import Source
from workers.reading.values import parse_ids
from workers.reading.words import header_rank, spelt, value_key


def propose(sources: list[Source], recipe: Recipe, known: pl.DataFrame) -> list[Proposal]:
    """`known` has the `user_id` and `email` of the users that the universe has already."""
    proposals = [choose_table(source, recipe) for source in _with_order_lines(sources, recipe)]
    _pass_over_stray_lists(proposals)
    doubt_unread_orders(proposals)
    used = [proposal for proposal in proposals if proposal.table != IGNORE]
    for proposal in used:
        _take_answers(proposal)
        _take_documented(proposal)
        _take_layout(proposal)
        propose_who(proposal)
        if proposal.table in (ORDERS, "events"):
            assign_named(proposal, "item", "title", "category", *([] if proposal.layout else ["order", "quantity"]))
    join_by_values(used)
    take_ids_in_use(used, known)
    for proposal in used:
        doubt_if_nobody(proposal)
        _propose_rest(proposal)
        _doubt_missing(proposal)
    _doubt_purchases_twice(used)
    _doubt_lost_columns(used, recipe)
    for proposal in proposals:
        keeps_all = proposal.table in (*OF_PEOPLE, "items")
        for header in proposal.free:
            is_context = proposal.table == "impressions" and plain_name(header).startswith("context_")
            proposal.roles[header] = PROFILE if keeps_all or is_context else IGNORE
    return proposals


def _with_order_lines(sources: list[Source], recipe: Recipe) -> list[Source]:
    """A database keeps an order's lines, or its return, in a table that names the order and not the customer."""

    def names_people(source: Source) -> bool:
        return any(named(source, role) for role in WHO)

    heads = [source for source in sources if named(source, "order") and names_people(source)]
    if len(heads) != 1:
        return sources
    orders = heads[0]
    rest = []
    for source in sorted((one for one in sources if one is not heads[0]), key=lambda one: not named(one, "item")):
        tells = any(named(source, role) for role in ("item", "title", "status", "refunded", *MONEY))
        tells |= any(plain_name(header) in ("returned", "refunded") for header in source.headers)
        is_free = recipe.tables.get(source.key) != IGNORE
        joined = (
            _joined(orders, source)
            if tells and is_free and named(source, "order") and not names_people(source)
            else None
        )
        orders = joined or orders
        rest += [] if joined else [source]
    return [orders, *rest]


def _joined(orders: Source, other: Source) -> Source | None:
    ours, theirs = (parse_ids(source.rows[named(source, "order")[0]]) for source in (orders, other))
    details = other.rows.with_columns(theirs.alias(" order")).drop(theirs.name)
    details = details.unique(maintain_order=True) if not named(other, "item") else details
    would_multiply = details[" order"].is_duplicated().any() and ours.drop_nulls().is_duplicated().any()
    if would_multiply or theirs.is_in(ours.implode()).sum() < len(theirs) / 2:
        return None
    rows = orders.rows.with_columns(ours.alias(" order"), orders.part.alias(" part"))
    rows = rows.join(details, on=" order", how="left", maintain_order="left_right", suffix=f" ({other.key})")
    name = f"{orders.name} with {other.name}"
    return replace(orders, name=name, rows=rows.drop(" order", " part"), part=rows[" part"], _samples={})


def _pass_over_stray_lists(proposals: list[Proposal]) -> None:
    """Beside a users table under its own name, a seed or an earlier audience must not become a second one."""
    if not any(proposal.source.key in TABLES and proposal.is_documented for proposal in proposals):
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


def _take_answers(proposal: Proposal) -> None:
    recipe = proposal.recipe
    possible = (*ROLES_OF[proposal.table], IGNORE)
    by_name = recipe.roles.get(proposal.table, {}) | recipe.roles.get(ANY, {})
    by_name |= {name: role for name, role in recipe.consent.items() if role != IGNORE}
    answers = {}
    for header in proposal.source.headers:
        role = by_name.get(plain_name(header), "")
        is_not_consent = recipe.consent.get(plain_name(header)) == IGNORE and role in ("consent", "refusal")
        if role in possible and not is_not_consent:
            answers[header] = role
        elif proposal.table == ORDERS and header in recipe.profile:
            answers[header] = PROFILE
    for role, name in _mapping(proposal).items():
        column = _header_called(proposal.source, name)
        # Another of a person's e-mails or statuses may still help, but an amount must be counted once.
        if not name or (column and (role == "amount" or not ROLES[role].repeats)):
            answers = {header: given for header, given in answers.items() if given != role}
            proposal.closed.add(role)
        if column:
            answers[column] = role
    for header, role in answers.items():
        if ROLES[role].repeats or not proposal.column(role):
            proposal.roles[header] = role
            proposal.answered.add(header)


def _mapping(proposal: Proposal) -> dict[str, str]:
    """By role, the headers that `--map` named for this table. To unset a role for no table is to unset it in orders."""
    mapping = {}
    for name, header in sorted(proposal.recipe.mapping.items(), key=lambda answer: "." in answer[0]):
        table, _, role = name.rpartition(".")
        applies = table == proposal.table if table else bool(header) or proposal.table == ORDERS
        if applies and role in ROLES_OF[proposal.table]:
            mapping[role] = header
    return mapping


def _header_called(source: Source, name: str) -> str | None:
    alike = [header for header in source.headers if name and plain_name(header) == plain_name(name)]
    return name if name in alike else next(iter(alike), None)


def _take_documented(proposal: Proposal) -> None:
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
    if not (layout := proposal.layout):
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
    if proposal.table in OF_PEOPLE:
        propose_consent(proposal)
        if not proposal.column("time") and (updated := named(proposal.source, "updated", proposal.free)):
            proposal.assign(updated[0], "time")
    elif proposal.table in (ORDERS, "events"):
        _propose_lines(proposal)
    else:
        assign_named(
            proposal, *(role for role in ("item", "time", "title", "category", "price") if proposal.wants(role))
        )


def _propose_lines(proposal: Proposal) -> None:
    propose_time(proposal)
    if proposal.table == "events":
        propose_event(proposal)
    # Beside a documented value and event, nothing else has a say in what was bought for how much.
    if proposal.is_documented and not proposal.layout and proposal.column("amount"):
        for header in proposal.columns("quantity"):
            proposal.assign(header, IGNORE)
    else:
        propose_money(proposal)
    if proposal.table == ORDERS or not proposal.column("event") or proposal.column("status"):
        propose_statuses(proposal)
    give_event_meanings(proposal)
    propose_consent(proposal)
    if proposal.table == ORDERS and not proposal.recipe.profile:
        for header in proposal.free:
            if header_rank(PROFILE, header) is not None:
                proposal.assign(header, PROFILE)


def _doubt_missing(proposal: Proposal) -> None:
    """A column without which the table means nothing."""
    if proposal.table in (ORDERS, "events") and not any(
        map(proposal.column, ("item", "title", "order", "event", *MONEY))
    ):
        text = "It has no item_id column, nor one for an order or an amount."
        proposal.doubts.append(Doubt(text, "--map item=COLUMN or --map amount=COLUMN"))
    if proposal.table in TABLES:
        spec = TABLES[proposal.table]
        for column in spec.required:
            role = ROLE_OF_COLUMN.get(column, column)
            if column != "user_id" and not proposal.column(role):
                text = f"has no {column} column. Its header must name: {', '.join(spec.required)}."
                if len(proposal.source.headers) < len(spec.required):
                    raise BadInput(f"{proposal.source.name} {text}")
                proposal.doubts.append(Doubt(f"It {text}", f"--map {proposal.table}.{column}=COLUMN", about="missing"))


def _doubt_purchases_twice(proposals: list[Proposal]) -> None:
    """A log of events beside the orders may record the same purchases."""
    if not (orders := next((one for one in proposals if one.table == ORDERS), None)):
        return
    why = f"may repeat the purchases of {orders.source.name}"
    for log in [one for one in proposals if one.table == "events"]:
        header = log.column("event")
        if not header and log.source.key not in log.recipe.tables:
            options = " or ".join(f'--table "{log.source.sheet.name}={table}"' for table in (IGNORE, "events"))
            log.doubts.append(Doubt(f"Its events have no names, so they count as purchases, and {why}.", options))
        answers = log.recipe.meanings.get(plain_name(header), {})
        for name, meaning in log.meanings.get(header or "", {}).items():
            if header and meaning in ("purchase", "refund") and value_key(name) not in answers:
                option = f'--value "{header}:{name}=ignore", or ={meaning} to count both'
                log.doubts.append(
                    Doubt(f"The event “{name}” in the column “{header}” {why}.", option, header, "meaning")
                )


def _doubt_lost_columns(proposals: list[Proposal], recipe: Recipe) -> None:
    """`--map` named a column that is not there: it was mistyped, or the export has changed."""
    for name, header in recipe.mapping.items():
        table, _, role = name.rpartition(".")
        meant = [one for one in proposals if one.table == (table or ORDERS) and role in ROLES_OF[one.table]]
        searched = meant if table else proposals
        if header and meant and not any(_header_called(one.source, header) for one in searched):
            text = f"It has no column “{header}”, which its mapping names."
            meant[0].doubts.append(Doubt(text, f"--map {role}=COLUMN, or --map {role}= for none"))
