"""Take people's details out of free text, in a time that does not grow with how many people there are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from workers.reading.values import map_values
from workers.universe.identity import Identity
from workers.universe.marks import LOCAL_PHONE, marked, national
from workers.universe.refusals import FORGOTTEN

# Thai, Chinese, Japanese and Korean put no space between a word and an address or number.
UNSPACED = r"\u0e00-\u0e7f\u2e80-\ud7ff\uf900-\uffef"
LETTER = rf"[^\W{UNSPACED}]"
IS_LETTER = re.compile(LETTER)
ADDRESS = rf"(?:{LETTER}|[.+-])+@(?:{LETTER}|-)+(?:\.(?:{LETTER}|-)+)+"
DIGITS = r"\+?\(?\d(?:[ \u00a0().\-/‑–]{0,3}\d){6,}"
# A shorter id, such as 7, would be found in text that has nothing to do with its owner.
MIN_DETAIL_LENGTH = 5
MIN_DIGITS = 7
MAX_DIGITS = 15


@dataclass(frozen=True)
class Mentions:
    """Removes forgotten people's details from text.

    `known` recognises them by hash. `details` are the plain ids and contacts of those being erased now.
    """

    known: Identity
    details: pl.Series

    def removed(self, texts: pl.Series, mark: str = "") -> pl.Series:
        return without_details(without_forgotten_details(self.known, texts, mark), self.details, mark)

    def blanked(self, texts: pl.Series) -> pl.Series:
        """The texts with “…” in place of each detail. Each distinct text is searched once."""
        distinct = texts.unique()
        return map_values(texts, distinct, self.removed(distinct, "…"))


def as_dialled(phones: pl.Series) -> pl.Series:
    """Phones without their country, as `tel:…`. Hashes of these let a forgotten phone be recognised in local form."""
    return pl.select("tel:" + national(pl.lit(phones))).to_series()


def without_details(texts: pl.Series, details: pl.Series, mark: str = "") -> pl.Series:
    """With `mark` in place of these words, in any case, where they are not part of a longer word."""
    long_enough = details.filter(details.str.len_chars() >= MIN_DETAIL_LENGTH).str.to_lowercase().unique()
    if long_enough.is_empty():
        return texts
    return _replaced(texts, texts.str.to_lowercase().str.extract_many(long_enough.implode(), overlapping=True), mark)


def without_forgotten_details(known: Identity, texts: pl.Series, mark: str = "") -> pl.Series:
    """The texts with `mark` in place of forgotten people's e-mails, and of their phones however these are spaced."""
    if known.forgotten.is_empty():
        return texts
    written = texts.str.extract_all(ADDRESS).explode().drop_nulls().unique()
    texts = without_details(texts, written.filter(known.is_forgotten(written.str.to_lowercase())), mark)

    runs = texts.str.extract_all(DIGITS).explode().drop_nulls().unique()
    readings = [reading for run in runs for reading in _phones_in(run)]
    phones = pl.DataFrame(readings, {"written": pl.String, "phone": pl.String}, orient="row")
    is_theirs = known.is_forgotten(phones["phone"]) | _is_a_former_phone(known, phones["phone"])
    return without_details(texts, phones["written"].filter(is_theirs), mark)


def without_forgotten_in_profiles(known: Identity, users: pl.DataFrame) -> pl.DataFrame:
    """The users table with forgotten details blanked. A note on one customer may hold another's e-mail or phone."""
    if known.forgotten.is_empty():
        return users
    for cells in users.drop("user_id").select(pl.col(pl.String)):
        distinct = cells.drop_nulls().unique()
        cleaned = without_forgotten_details(known, distinct, "…")
        if not cleaned.equals(distinct):
            users = users.with_columns(map_values(cells, distinct, cleaned).alias(cells.name))
    return users


def _is_a_former_phone(known: Identity, phones: pl.Series) -> pl.Series:
    """Whether each is an earlier phone of someone forgotten. `forgotten` has only their last, so marks are searched."""
    theirs = known.marks.filter(kind=LOCAL_PHONE).join(known.ledger.filter(role=FORGOTTEN), on="holder", how="semi")
    if theirs.is_empty():
        return pl.repeat(False, len(phones), eager=True)
    spelt = phones.str.strip_prefix("tel:").to_frame("value").with_columns(kind=pl.lit(LOCAL_PHONE))
    return marked(known.secret, spelt)["mark"].is_in(theirs["mark"].implode())


def _phones_in(run: str) -> Iterator[tuple[str, str]]:
    """Each phone that a run of digits could contain, as (the text, one of its normal forms).

    A phone may run on into another number, so every stretch of whole groups of digits is tried.
    """
    groups = list(re.finditer(r"\+?\(?(\d+)", run))
    for start, first in enumerate(groups):
        digits = ""
        for last in groups[start : start + MAX_DIGITS]:
            digits += last[1]
            bare = digits.lstrip("0")
            if MIN_DIGITS <= len(bare) <= MAX_DIGITS:
                written = run[first.start() : last.end()]
                yield from ((written, phone) for phone in (f"+{bare}", f"tel:{bare}", digits))


def _replaced(texts: pl.Series, found: pl.Series, mark: str) -> pl.Series:
    places = (found.list.len() > 0).arg_true()
    changed = []
    for text, details in zip(texts.gather(places), found.gather(places).to_list(), strict=True):
        for detail in sorted(set(details), key=len, reverse=True):
            text = _without_word(text, detail, mark)
        changed.append(text)
    return texts.clone().scatter(places, changed) if changed else texts


def _without_word(text: str, word: str, mark: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        # A phone's + or bracket sets it off from a word before it.
        runs_in = word[0] not in "+(" and found.start() > 0 and IS_LETTER.match(text, found.start() - 1)
        return found[0] if runs_in or IS_LETTER.match(text, found.end()) else mark

    return re.sub(re.escape(word), replacement, text, flags=re.IGNORECASE)
