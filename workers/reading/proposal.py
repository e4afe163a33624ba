"""How one source is to be read: its table, a role for each column, a meaning for each value, and what is in doubt."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from workers.reading.known_layouts import Layout
from workers.reading.layout import plain_name
from workers.reading.recipe import Recipe
from workers.reading.roles import IGNORE, MEANINGS, ROLES, ROLES_OF, WHO
from workers.reading.source import Source
from workers.reading.values import as_text
from workers.reading.words import header_rank, spaced, spelt, value_key

# A column with more distinct values than this holds no statuses or choices.
MAX_VALUES = 60
LISTED_VALUES = 6
# The rank of a header that does not name its role, which sorts after all that do.
UNRANKED = 99


@dataclass(frozen=True)
class Doubt:
    """Something that must not be guessed. `option` settles it on the command line."""

    text: str
    option: str
    column: str = ""
    # What it puts in doubt: "who", "consent", "table", or anything else.
    about: str = ""


@dataclass
class Proposal:
    source: Source
    recipe: Recipe
    table: str
    layout: Layout | None = None
    # Whether it has a documented table's name and headers, which keep their meaning.
    is_documented: bool = False
    # Each header's role. Those that have none yet are `free`.
    roles: dict[str, str] = field(default_factory=dict)
    # By header and value, its meaning, or "" where that is not known.
    meanings: dict[str, dict[str, str]] = field(default_factory=dict)
    # By header and value, how many rows have it.
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    # The headers whose role a person gave.
    answered: set[str] = field(default_factory=set)
    # The roles that a person said no further column has.
    closed: set[str] = field(default_factory=set)
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def rows(self) -> pl.DataFrame:
        return self.source.rows

    @property
    def free(self) -> list[str]:
        return [header for header in self.source.headers if header not in self.roles]

    @property
    def names_people(self) -> bool:
        return any(map(self.column, (*WHO, "visitor", "other_id")))

    @property
    def is_complete(self) -> bool:
        """Whether it has the columns without which it cannot be read at all."""
        return not any(doubt.about == "missing" for doubt in self.doubts)

    def columns(self, role: str) -> list[str]:
        """The headers that have a role, the preferred one first."""
        listed = self.layout.roles.get(role, []) if self.layout else []

        def preference(header: str) -> tuple[int, int]:
            rank = header_rank(role, header)
            name = spelt(header)
            place_in_layout = listed.index(name) if name in listed else len(listed)
            return place_in_layout, UNRANKED if rank is None else rank

        return sorted((header for header in self.source.headers if self.roles.get(header) == role), key=preference)

    def column(self, role: str) -> str | None:
        return next(iter(self.columns(role)), None)

    def without(self, headers: list[str]) -> "Proposal":
        """A copy in which these columns are ignored."""
        return replace(self, roles=self.roles | dict.fromkeys(headers, IGNORE))

    def wants(self, role: str) -> bool:
        """Whether another column could be given this role."""
        is_possible = role in (*ROLES_OF[self.table], IGNORE) and role not in self.closed
        return is_possible and (ROLES[role].repeats or not self.column(role))

    def assign(self, header: str, role: str) -> None:
        """Give a column a role, unless a person has answered otherwise or the role is taken."""
        if header not in self.answered and self.wants(role):
            self.roles[header] = role

    def doubt_role(self, header: str, why: str, roles: list[str], about: str = "") -> None:
        """Raise a doubt about a column's role, unless a person gave it. `roles` are the likely answers."""
        if header not in self.answered:
            options = " or ".join(f'--map {role}="{header}"' for role in roles)
            self.doubts.append(Doubt(f"The column “{header}” {why}.", options, header, about))

    def give_meanings(self, header: str, counts: dict[str, int], proposed: dict[str, str], choices: str) -> None:
        """Give each value of a column its meaning: a person's answer, else the layout's, else the one `proposed`.

        Values that have none raise a doubt, which offers the `choices`.
        """
        known = self.layout.meanings.get(spelt(header), {}) if self.layout else {}
        answers = self._answered_meanings(header)
        self.counts[header] = counts
        self.meanings[header] = {
            value: answers.get(value_key(value)) or known.get(value) or proposed[value] for value in counts
        }
        unknown = [value for value, meaning in self.meanings[header].items() if not meaning]
        if unknown:
            self._doubt_meanings(header, unknown, choices)

    def _answered_meanings(self, header: str) -> dict[str, str]:
        """A person's answers about a column's values, except those from when it had another role."""
        answers = self.recipe.meanings.get(plain_name(header), {})
        if possible := MEANINGS.get(self.roles[header]):
            return {value: meaning for value, meaning in answers.items() if meaning in possible}
        return {value: meaning for value, meaning in answers.items() if _is_rate(meaning)}

    def _doubt_meanings(self, header: str, unknown: list[str], choices: str) -> None:
        is_about_unit = unknown == ["1"] and self.roles[header] not in MEANINGS
        if is_about_unit:
            text = f"The column “{header}” has only whole numbers, which may be cents."
        else:
            listed = [f"“{spaced(value[:40])}”" if value else "a blank" for value in unknown[:LISTED_VALUES]]
            if len(unknown) > LISTED_VALUES:
                listed.append("…")
            text = f"In the column “{header}”, it is not known what these mean: {', '.join(listed)}."
        option = f'--value "{header}:{unknown[0][:40]}=MEANING" for each ({choices})'
        self.doubts.append(Doubt(text, option, header, about="meaning"))


def _is_rate(meaning: str) -> bool:
    return meaning == IGNORE or meaning[:1].isdigit()


def value_counts(cells: pl.Series, spelt: Callable[[pl.Series], pl.Series] = as_text) -> dict[str, int]:
    """How many cells have each value once it is `spelt`, the commonest first. A null counts as ""."""
    counts = cells.to_frame("value").group_by("value").len()
    counts = counts.with_columns(spelt(counts["value"]).fill_null("")).group_by("value").sum()
    return dict(counts.sort("len", "value", descending=[True, False]).rows())
