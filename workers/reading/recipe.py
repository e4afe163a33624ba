"""How a universe's files are to be read: the answers that people gave, which are saved for next time."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from workers.reading.cells import Sheet

# In place of a table's name, for an answer that holds in any.
ANY = "*"
# Release 0.2 saved a blank for each of these, both where a person had unset it and where it had found no column.
RELEASED_GUESSES = {"order", "time", "quantity", "price", "amount", "status", "cancelled"}


@dataclass(frozen=True)
class Recipe:
    """People's answers about how to read files. An empty field means that nobody has said.

    Columns and values are spelt as by `plain_name`, except in `mapping`.
    """

    dates: str = ""
    decimal: str = ""
    # Of local phone numbers, where a row names none.
    country: str = ""
    # That of the amounts which have been loaded, where a file named it.
    currency: str = ""
    # By a file's `key`: what it holds.
    tables: dict[str, str] = field(default_factory=dict)
    # By table and column: its role.
    roles: dict[str, dict[str, str]] = field(default_factory=dict)
    # By "role" or "table.role": the header of the one column that has it, or "" for none. These outrank `roles`.
    mapping: dict[str, str] = field(default_factory=dict)
    # The roles that release 0.2 left blank. Columns that it would have given them were unset on purpose.
    released_blanks: list[str] = field(default_factory=list)
    # Headers of orders that describe the customer. Here an empty list is an answer.
    profile: list[str] | None = None
    # By column: "consent", "refusal", or "ignore" for one that is not about consent.
    consent: dict[str, str] = field(default_factory=dict)
    # By column and value: its meaning.
    meanings: dict[str, dict[str, str]] = field(default_factory=dict)
    # Whether files that share nobody, and uploads that drop the oldest history, are meant.
    unrelated: bool = False
    rolling: bool = False
    version: int = 2

    @classmethod
    def parse(cls, saved: dict[str, Any]) -> "Recipe":
        """A saved recipe. One from release 0.2, which has no version, is converted."""
        recipe = cls(**saved)
        if "version" in saved:
            return recipe
        if not recipe.mapping.keys() >= RELEASED_GUESSES:
            return replace(recipe, profile=recipe.profile or None)
        blanks = sorted(role for role in RELEASED_GUESSES if not recipe.mapping[role])
        mapping = {f"orders.{role}": header for role, header in recipe.mapping.items() if role not in blanks}
        return replace(recipe, mapping=mapping, released_blanks=blanks)

    def with_answers(self, answers: dict[str, Any]) -> "Recipe":
        """A copy in which these answers replace earlier ones about the same thing. A None withdraws an answer."""
        fields = asdict(self)
        # An answer for a role in any table replaces the earlier ones for "table.role".
        remapped = answers.get("mapping", {})
        fields["mapping"] = {
            name: header for name, header in self.mapping.items() if name.partition(".")[2] not in remapped
        }
        # A column that changes its role loses its values' meanings.
        by_table = [*answers.get("roles", {}).values(), answers.get("consent", {})]
        changed = [name for roles in by_table for name, role in roles.items() if role and role != self._role_of(name)]
        fields["meanings"] = {name: values for name, values in self.meanings.items() if name not in changed}
        return Recipe(**_merged(fields, answers))

    def _role_of(self, column: str) -> str | None:
        return next((roles[column] for roles in (self.consent, *self.roles.values()) if column in roles), None)

    def for_sheet(self, sheet: Sheet) -> "Recipe":
        """A copy with the decimal mark that the sheet's separator implies, unless one was given."""
        # Where decimals take a comma, spreadsheets separate cells with something else.
        if not self.decimal and sheet.separator in ("", ","):
            return replace(self, decimal=".")
        return self


def _merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    merged = dict(earlier)
    for name, answer in later.items():
        merged[name] = _merged(merged.get(name, {}), answer) if isinstance(answer, dict) else answer
    return {name: answer for name, answer in merged.items() if answer is not None}
