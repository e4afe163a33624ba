"""Which table a source is: as a person said, as its name and headers say, or by what it holds."""

import re
from dataclasses import dataclass

from workers.reading.events import PURCHASES, REFUNDS, is_known
from workers.reading.known_layouts import Layout, layout_of
from workers.reading.names import as_names
from workers.reading.proposal import UNRANKED, Doubt, Proposal
from workers.reading.proposing.evidence import columns_named_for, holds_dates, holds_emails, holds_numbers
from workers.reading.proposing.figures import CHECKED_ROWS
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY, ORDERS, REFUSALS, WHO
from workers.reading.schema import TABLES
from workers.reading.source import Source, has_documented_headers
from workers.reading.sources import names_refusals
from workers.reading.words import WORDS, header_rank

# Their headers are found in no other table.
DISTINCTIVE = ("impressions", "edges", "images", "posts", "labels")
A_LOT_OF_COLUMNS = 8
# The share of rows with distinct people: above the first in a customer file, and below the second in a log.
MIN_DISTINCT_IF_CUSTOMERS = 0.95
MAX_DISTINCT_IF_LOG = 0.8
NARROW_LOG_COLUMNS = 4
MAX_EVENT_NAMES = 200
# Known events that are as often the status of an order or a message, and so do not show that a file is a log.
STATUS_LIKE_EVENTS = ("open", "complete", "sent", "delivered", "unpaid")


@dataclass(frozen=True)
class TableGuess:
    table: str
    # Why a person must confirm it, if so, and the other tables that it may be.
    doubt: str = ""
    alternatives: tuple[str, ...] = ()


def choose_table(source: Source, recipe: Recipe) -> Proposal:
    """Start a source's proposal with the table that a person answered, or else with a guess."""
    layout = layout_of(source.headers)
    is_documented = source.named in TABLES and has_documented_headers(source.named, source.headers)
    answered = recipe.tables.get(source.key)
    guess = TableGuess(answered) if answered else _guess_table(source, layout, is_documented)
    if layout and guess.table not in (layout.table, REFUSALS):
        layout = None
    proposal = Proposal(source, recipe, guess.table, layout, is_documented and guess.table == source.named)
    if guess.doubt:
        options = table_options(source, [guess.table, *guess.alternatives])
        proposal.doubts.append(Doubt(guess.doubt, options, about="table"))
    return proposal


def table_options(source: Source, tables: list[str]) -> str:
    """The command-line options that say which of these tables a source is."""
    return " or ".join(f'--table "{source.sheet.name}={table}"' for table in tables)


def _guess_table(source: Source, layout: Layout | None, is_documented: bool) -> TableGuess:
    name = source.named
    # A vendor's export keeps its own meaning, even where it happens to have a table's name.
    if layout and (not is_documented or name != "users"):
        guess = TableGuess(layout.table)
    elif name and is_documented and not _is_orders_named_as_customers(source):
        guess = TableGuess(name)
    else:
        guess = _by_content(source)
    if guess.table == "users" and (names_refusals(source.key) or source.key.startswith("cleaned_")):
        return _list_of_refusals(source)
    return guess


def _is_orders_named_as_customers(source: Source) -> bool:
    return source.named == "users" and not source.has_tables_own_name and _holds_orders(source)


def doubt_unread_orders(proposals: list[Proposal]) -> None:
    """In an upload with no log, take an unrecognised file for orders if it is alone or has dates and amounts."""
    if any(proposal.table in (ORDERS, "events") for proposal in proposals):
        return
    for proposal in proposals:
        source = proposal.source
        if proposal.table != IGNORE or source.key in proposal.recipe.tables:
            continue
        if len(proposals) == 1:
            proposal.table = ORDERS
        elif _has_amounts(source) and _has_dates(source):
            proposal.table = ORDERS
            options = table_options(source, [ORDERS, IGNORE])
            proposal.doubts.append(Doubt("It has dates and amounts, so it may be orders.", options, about="table"))


def doubt_customer_files(proposals: list[Proposal]) -> None:
    """Take supposed orders for customers, with a doubt, if they have each person once and no order numbers.

    Their date and amount may be when each joined, and what they have spent since.
    """
    orders = [proposal for proposal in proposals if proposal.table == ORDERS]
    for proposal in orders:
        source = proposal.source
        if proposal.layout or proposal.doubts or source.named or source.key in proposal.recipe.tables:
            continue
        if any(columns_named_for(source, role) for role in ("order", "item", "quantity")) or not _has_each_person_once(
            source
        ):
            continue
        says_spent = any(
            re.search("spen[dt]", header.lower()) for role in MONEY for header in columns_named_for(source, role)
        )
        if says_spent or len(orders) > 1:
            proposal.table = "users"
            options = table_options(source, ["users", ORDERS])
            text = "It has each person once and no order numbers, so it may be customers and not orders."
            proposal.doubts.append(Doubt(text, options, about="table"))


def _has_each_person_once(source: Source) -> bool:
    people = [header for role in WHO for header in columns_named_for(source, role)]
    if not people:
        return False
    cells = source.rows[people[0]].filter(source.part == 0).drop_nulls().head(CHECKED_ROWS)
    return cells.n_unique() > max(2, MIN_DISTINCT_IF_CUSTOMERS * len(cells))


def _list_of_refusals(source: Source) -> TableGuess:
    """Guess for a file whose name mentions opting out.

    It is sure only if the name starts with the word, since "without_unsubscribed" means the opposite.
    """
    if source.key.startswith("cleaned_"):  # Mailchimp's file of bounces says so in a column too.
        return TableGuess("users")
    if re.match(WORDS["consent"]["refusal"], source.key):
        return TableGuess(REFUSALS)
    doubt = "By its name, everyone in it may have opted out."
    return TableGuess(REFUSALS, doubt, alternatives=("users",))


def _by_content(source: Source) -> TableGuess:
    if source.named in DISTINCTIVE:
        return TableGuess(source.named)
    if len(source.headers) <= A_LOT_OF_COLUMNS and not source.named:
        for table in DISTINCTIVE:
            if has_documented_headers(table, source.headers):
                return TableGuess(table)
    has = {
        role
        for role in (*WHO, "visitor", "item", "title", "order", "quantity", *MONEY)
        if columns_named_for(source, role)
    }
    names_people = bool(has & {*WHO, "visitor"}) or any(holds_emails(source.sample(one)) for one in source.headers)
    if not names_people and "item" in has and "order" not in has and not columns_named_for(source, "time"):
        return TableGuess("items")
    if event_column(source, source.headers):
        return TableGuess("events")
    if source.named in (ORDERS, "events") or _holds_orders(source):
        return TableGuess("events" if source.named == "events" else ORDERS)
    if source.named in ("users", "items"):
        return TableGuess(source.named)
    if not names_people:
        return TableGuess(IGNORE)
    if "item" in has or any(header_rank("title", header) == 0 for header in source.headers):
        doubt = "Its rows name a person and a product, but not whether it was bought."
        return TableGuess(ORDERS, doubt, alternatives=("events",))
    if _is_a_log(source):
        doubt = "People come in it many times, with dates, so it may be orders."
        return TableGuess(ORDERS, doubt, alternatives=("events", "users"))
    return TableGuess("users")


def _holds_orders(source: Source) -> bool:
    """Whether a source's columns are those of orders.

    A customer file has totals and dates too, but no order numbers or products.
    """
    has = {role for role in ("item", "title", "order", "quantity", "time", *MONEY) if columns_named_for(source, role)}
    has_money = not has.isdisjoint(MONEY)
    has_product = "item" in has or any(header_rank("title", header) == 0 for header in source.headers)
    if "order" in has and (has_money or has_product or "time" in has):
        return True
    if "order" in has and source.named != "users" and (_has_amounts(source) or _has_dates(source)):
        return True
    if has_product and (has_money or "quantity" in has):
        return True
    is_of_a_sale = any(header_rank("time", header) == 0 for header in source.headers)
    return has_money and "time" in has and (is_of_a_sale or source.named != "users")


def _is_a_log(source: Source) -> bool:
    """Whether a source has dates, and either repeats its people or is a narrow table of amounts."""
    people = [header for role in WHO for header in columns_named_for(source, role)]
    people += [header for header in source.headers if holds_emails(source.sample(header))]
    if not _has_dates(source):
        return False
    if people:
        cells = source.rows.filter(source.part == 0)[people[0]].drop_nulls()
        if cells.n_unique() < MAX_DISTINCT_IF_LOG * len(cells):
            return True
    return len(source.headers) <= NARROW_LOG_COLUMNS and _has_amounts(source)


def _has_dates(source: Source) -> bool:
    return any(holds_dates(source.sample(header)) for header in source.headers)


def _has_amounts(source: Source) -> bool:
    samples = map(source.sample, source.headers)
    return any(sample.str.contains(r"\d[.,]\d\d$|\p{Sc}").any() and holds_numbers(sample) for sample in samples)


def event_column(source: Source, among: list[str]) -> str | None:
    """The column that names each row's kind of event, if the rows are not all sales and refunds."""
    return next((header for header in sorted(among, key=_event_rank) if _holds_events(source, header)), None)


def _event_rank(header: str) -> int:
    rank = header_rank("event", header)
    return UNRANKED if rank is None else rank


def _holds_events(source: Source, header: str) -> bool:
    sample = source.sample(header)
    rank = _event_rank(header)
    if sample.is_empty() or (sample.n_unique() > MAX_EVENT_NAMES and rank == UNRANKED):
        return False
    names = as_names(sample.unique())
    not_sales = [name for name in names if name not in (*PURCHASES, *REFUNDS, "payment", "charge", "credit")]
    has_known_event = any(is_known(name) and name not in STATUS_LIKE_EVENTS for name in not_sales)
    header_says_events = rank <= 1
    if not header_says_events:
        return has_known_event and sum(map(is_known, names)) > max(1, len(names) / 2)
    if has_known_event:
        return True
    may_be_a_title = rank == 1 and "name" in header.lower()
    return bool(not_sales) and not may_be_a_title and not columns_named_for(source, "order")
