"""What each row's amounts are worth in the universe's currency."""

from collections.abc import Iterable

import polars as pl

from workers.reading.proposal import Proposal
from workers.reading.roles import IGNORE, MONEY
from workers.reading.values import as_text

# A column's unit is saved as the meaning of this value: "0.01" if its amounts are in cents.
UNIT = "1"
WITHOUT_CENTS = ["jpy", "krw", "vnd", "clp", "pyg", "isk", "ugx", "rwf", "xaf", "xof", "xpf"]
CODES_OF_SIGN = {
    "$": "usd cad aud nzd sgd hkd twd mxn ars clp cop",
    "€": "eur",
    "£": "gbp",
    "¥": "jpy cny rmb",
    "￥": "jpy cny rmb",
    "₹": "inr",
    "₩": "krw",
    "₽": "rub",
    "us$": "usd",
    "r$": "brl",
}


def may_be_same(one: str, other: str) -> bool:
    """Whether two currencies, each a code or a sign, may be the same one, as "$" and "cad" may."""
    return one == other or one in CODES_OF_SIGN.get(other, "").split() or other in CODES_OF_SIGN.get(one, "").split()


def money_column(proposal: Proposal) -> str | None:
    """The column that comes nearest to what was paid: the total, else the subtotal, the amount or the price."""
    return next(filter(None, map(proposal.column, reversed(MONEY))), None)


def currency_column(proposal: Proposal) -> str | None:
    """The column that names the currency: its own, or else the amounts' if they have signs."""
    header = money_column(proposal)
    if not header:
        return None
    if own_column := proposal.column("currency"):
        return own_column
    has_signs = proposal.source.sample(header).str.contains(r"\p{Sc}|[A-Z]{3}").any()
    return header if has_signs else None


def currency_cells(proposal: Proposal, rows: pl.DataFrame) -> pl.Series | None:
    """Each row's currency, as a code or a sign in lower case. None if the file names none."""
    header = currency_column(proposal)
    if not header:
        return None
    cells = as_text(rows[header])
    if not proposal.column("currency"):
        cells = cells.str.extract(r"([A-Z]{0,2}\p{Sc}|[A-Z]{3})")
    return cells.str.to_lowercase()


def _rates(proposal: Proposal) -> dict[str, str]:
    return proposal.meanings.get(currency_column(proposal) or "", {})


def _unit(proposal: Proposal) -> float:
    unit = proposal.meanings.get(money_column(proposal) or "", {}).get(UNIT, "")
    return 1.0 if unit in ("", IGNORE) else float(unit)


def needs_converting(proposal: Proposal) -> bool:
    return _unit(proposal) != 1 or any(rate != "1" for rate in _rates(proposal).values())


def row_rates(proposal: Proposal, rows: pl.DataFrame) -> pl.Series | None:
    """The factor that converts each row's amounts, null for a row to leave out. None if nothing needs converting."""
    if not needs_converting(proposal):
        return None
    unit = _unit(proposal)
    cells = currency_cells(proposal, rows)
    if cells is None:
        return pl.repeat(unit, rows.height, eager=True)
    rates: dict[str, float | None] = {}
    for currency, rate in _rates(proposal).items():
        if rate == IGNORE:
            rates[currency] = None
        elif currency in WITHOUT_CENTS:
            rates[currency] = float(rate or 1)
        else:
            rates[currency] = float(rate or 1) * unit
    return cells.replace_strict(rates, default=unit, return_dtype=pl.Float64)


def own_currency(proposals: Iterable[Proposal]) -> str:
    """The code, or else the sign, of the amounts that needed no rate."""
    own = [currency for proposal in proposals for currency, rate in _rates(proposal).items() if rate == "1"]
    return max(own, key=str.isalpha, default="")
