"""How a universe's files are to be read: the answers that are saved for next time."""

from dataclasses import dataclass, field, replace

from workers.reading.cells import Sheet


@dataclass(frozen=True)
class Recipe:
    """Empty means that nobody has said."""

    dates: str = ""
    decimal: str = ""
    # Of local phone numbers, where a row names none.
    country: str = ""
    # For an orders export: the column that holds each of `mapping.FIELDS`, and those kept as profile.
    mapping: dict[str, str] = field(default_factory=dict)
    profile: list[str] = field(default_factory=list)
    # By column: one of `consent.MEANINGS`.
    consent: dict[str, str] = field(default_factory=dict)

    def for_sheet(self, sheet: Sheet) -> "Recipe":
        # Where decimals take a comma, spreadsheets separate with something else.
        return replace(self, decimal=self.decimal or ("." if sheet.separator in ("", ",") else ""))
