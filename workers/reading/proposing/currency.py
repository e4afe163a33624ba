"""Amounts are added up only if they are in one currency and one unit, across all files and earlier loads."""

from collections import Counter

from workers.reading.currencies import UNIT, WITHOUT_CENTS, currency_cells, may_be_same, money_column
from workers.reading.layout import plain_name
from workers.reading.proposal import Proposal, value_counts
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MONEY
from workers.reading.words import has_words

# In these, prices nearly always have cents, and a usual order is well below a thousand.
HIGH_VALUED = {"usd", "eur", "gbp", "chf", "cad", "aud"}
# Whole amounts with a median this high may be cents: if they come from an API, or are in a HIGH_VALUED currency.
MIN_CENTS_FROM_API = 100
MIN_CENTS_IF_HIGH_VALUED = 1000


def give_currency_meanings(logs: list[Proposal], recipe: Recipe) -> None:
    """Give the universe's own currency, or else the commonest, a rate of 1. Any other raises a doubt about its rate."""
    found = []
    everywhere: Counter[str] = Counter()
    for proposal in logs:
        cells = currency_cells(proposal, proposal.rows)
        if cells is not None and cells.count():
            counts = value_counts(cells.drop_nulls())
            found.append((proposal, cells.name, counts))
            everywhere.update(counts)
    if not found:
        return
    usual = recipe.currency or everywhere.most_common(1)[0][0]
    # "$" may be USD or CAD, but not both.
    alike = [currency for currency, _ in everywhere.most_common() if may_be_same(currency, usual)]
    usual = max([usual, *alike], key=str.isalpha)
    for proposal, header, counts in found:
        rates = {currency: "1" if may_be_same(currency, usual) else "" for currency in counts}
        proposal.give_meanings(header, counts, rates, f"what one is worth in {usual.upper()}, or {IGNORE}")


def doubt_cents(proposal: Proposal) -> None:
    """Find the unit of whole amounts, or raise a doubt about it, since APIs count money in cents."""
    header = money_column(proposal)
    if proposal.layout or not header:
        return
    samples = [proposal.source.sample(one) for role in MONEY for one in proposal.columns(role)]
    if proposal.source.sample(header).is_empty() or not all(one.str.contains(r"^-?\d+$").all() for one in samples):
        return
    says_cents = has_words("patterns", "in_cents", header)
    is_answered = UNIT in proposal.recipe.meanings.get(plain_name(header), {})
    if says_cents or is_answered or _may_be_cents(proposal, header):
        choices = "0.01 if its whole numbers are cents, or else 1"
        unit = "0.01" if says_cents else ""
        proposal.give_meanings(header, {UNIT: proposal.rows.height}, {UNIT: unit}, choices)


def _may_be_cents(proposal: Proposal, header: str) -> bool:
    source = proposal.source
    amounts = source.sample(header).cast(float).abs().sort()
    median = amounts[len(amounts) // 2]
    currency = proposal.column("currency")
    time = proposal.column("time")
    codes = set(source.sample(currency)) if currency else set()
    lower = {code.lower() for code in codes}
    if lower and lower <= set(WITHOUT_CENTS):
        return False
    has_unix_times = bool(time and source.sample(time).str.contains(r"^\d{10}(\d{3})?$").all())
    is_from_an_api = has_unix_times or any(code.islower() for code in codes)
    is_high_valued = bool(lower) and lower <= HIGH_VALUED
    if is_from_an_api and median >= MIN_CENTS_FROM_API:
        return True
    return is_high_valued and median >= MIN_CENTS_IF_HIGH_VALUED
