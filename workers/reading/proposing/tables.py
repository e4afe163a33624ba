"""Which table a source is: as a person said, as its name and headers say, or by what it holds."""

import re

from workers.reading.events import PURCHASES, REFUNDS, is_known
from workers.reading.known_layouts import layout_of
from workers.reading.names import as_names
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import holds_dates, holds_emails, holds_numbers, named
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


def choose_table(source: Source, recipe: Recipe) -> Proposal:
    layout = layout_of(source.headers)
    name = source.named
    is_documented = name in TABLES and has_documented_headers(name, source.headers)
    table = recipe.tables.get(source.key)
    doubt = None
    if not table:
        # A vendor's export keeps its own meaning, even where it happens to have a table's name.
        if layout and (not is_documented or name != "users"):
            table = layout.table
        elif name and is_documented and (source.has_tables_own_name or name != "users" or not _holds_orders(source)):
            table = name
        else:
            table, doubt = _by_content(source)
        if table == "users" and (names_refusals(source.key) or source.key.startswith("cleaned_")):
            table, doubt = _list_of_refusals(source)
    kept_layout = layout if layout and table in (layout.table, REFUSALS) else None
    proposal = Proposal(source, recipe, table, kept_layout, is_documented and table == name)
    if doubt:
        option = " or ".join(f'--table "{source.sheet.name}={one}"' for one in doubt[1])
        proposal.doubts.append(Doubt(doubt[0], option, about="table"))
    return proposal


def doubt_unread_orders(proposals: list[Proposal]) -> None:
    """An upload with no log may have one whose headers say nothing that is known."""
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
            options = " or ".join(f'--table "{source.sheet.name}={table}"' for table in (ORDERS, IGNORE))
            proposal.doubts.append(Doubt("It has dates and amounts, so it may be orders.", options, about="table"))


def doubt_customer_files(proposals: list[Proposal]) -> None:
    """Each person once, with a date and an amount, may be when they joined and what they have spent since."""
    orders = [proposal for proposal in proposals if proposal.table == ORDERS]
    for proposal in orders:
        source = proposal.source
        if proposal.layout or proposal.doubts or source.named or source.key in proposal.recipe.tables:
            continue
        if any(named(source, role) for role in ("order", "item", "quantity")) or not _has_each_person_once(source):
            continue
        says_spent = any(re.search("spen[dt]", header.lower()) for role in MONEY for header in named(source, role))
        if says_spent or len(orders) > 1:
            proposal.table = "users"
            options = " or ".join(f'--table "{source.sheet.name}={table}"' for table in ("users", ORDERS))
            text = "It has each person once and no order numbers, so it may be customers and not orders."
            proposal.doubts.append(Doubt(text, options, about="table"))


def _has_each_person_once(source: Source) -> bool:
    people = [header for role in WHO for header in named(source, role)]
    if not people:
        return False
    cells = source.rows[people[0]].filter(source.part == 0).drop_nulls().head(CHECKED_ROWS)
    return cells.n_unique() > max(2, 0.95 * len(cells))


Choice = tuple[str, tuple[str, list[str]] | None]


def _list_of_refusals(source: Source) -> Choice:
    """A name that starts with the word says so. "without_unsubscribed" may mean the opposite."""
    if source.key.startswith("cleaned_"):  # Mailchimp's file of bounces says so in a column too.
        return "users", None
    if re.match(WORDS["consent"]["refusal"], source.key):
        return REFUSALS, None
    return REFUSALS, ("By its name, everyone in it may have opted out.", [REFUSALS, "users"])


def _by_content(source: Source) -> Choice:
    if source.named in DISTINCTIVE:
        return source.named, None
    if len(source.headers) <= A_LOT_OF_COLUMNS and not source.named:
        for table in DISTINCTIVE:
            if has_documented_headers(table, source.headers):
                return table, None
    has = {role for role in (*WHO, "visitor", "item", "title", "order", "quantity", *MONEY) if named(source, role)}
    names_people = bool(has & {*WHO, "visitor"}) or any(holds_emails(source.sample(one)) for one in source.headers)
    if not names_people and "item" in has and "order" not in has and not named(source, "time"):
        return "items", None
    if event_column(source, source.headers):
        return "events", None
    if source.named in (ORDERS, "events") or _holds_orders(source):
        return source.named if source.named == "events" else ORDERS, None
    if source.named in ("users", "items"):
        return source.named, None
    if not names_people:
        return IGNORE, None
    if "item" in has or any(header_rank("title", header) == 0 for header in source.headers):
        return ORDERS, ("Its rows name a person and a product, but not whether it was bought.", [ORDERS, "events"])
    if _is_a_log(source):
        return ORDERS, ("People come in it many times, with dates, so it may be orders.", [ORDERS, "events", "users"])
    return "users", None


def _holds_orders(source: Source) -> bool:
    """A customer file has totals and dates too, but no order numbers or products, and each person once."""
    has = {role for role in ("item", "title", "order", "quantity", "time", *MONEY) if named(source, role)}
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
    people = [header for role in WHO for header in named(source, role)]
    people += [header for header in source.headers if holds_emails(source.sample(header))]
    cells = source.rows.filter(source.part == 0)[people[0]].drop_nulls() if people else None
    repeats = cells is not None and cells.n_unique() < 0.8 * len(cells)
    return _has_dates(source) and (repeats or (len(source.headers) <= 4 and _has_amounts(source)))


def _has_dates(source: Source) -> bool:
    return any(holds_dates(source.sample(header)) for header in source.headers)


def _has_amounts(source: Source) -> bool:
    samples = map(source.sample, source.headers)
    return any(sample.str.contains(r"\d[.,]\d\d$|\p{Sc}").any() and holds_numbers(sample) for sample in samples)


def event_column(source: Source, among: list[str]) -> str | None:
    """The one that says what kind of event each row is, where the rows are not all sales and refunds."""
    for header in sorted(among, key=lambda one: 9 if (rank := header_rank("event", one)) is None else rank):
        sample = source.sample(header)
        if sample.is_empty() or (sample.n_unique() > 200 and header_rank("event", header) is None):
            continue
        names = as_names(sample.unique())
        others = [name for name in names if name not in (*PURCHASES, *REFUNDS, "payment", "charge", "credit")]
        known = [name for name in others if is_known(name) and name not in ("open", "complete", "sent", "delivered")]
        known = [name for name in known if name != "unpaid"]
        if header_rank("event", header) in (0, 1):
            is_a_name = header_rank("event", header) == 1 and "name" in header.lower()
            if known or (others and not is_a_name and not named(source, "order")):
                return header
        elif known and sum(map(is_known, names)) > max(1, len(names) / 2):
            return header
    return None
