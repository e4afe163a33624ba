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

MAX_VALUES = 60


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
    # By header. One that is not here yet is free.
    roles: dict[str, str] = field(default_factory=dict)
    # By header and value. "" is a meaning that nobody has given.
    meanings: dict[str, dict[str, str]] = field(default_factory=dict)
    # By header and value, how many rows have it.
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    # The headers whose role a person gave, and the roles that they said no other column has.
    answered: set[str] = field(default_factory=set)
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
        """Those that have it, the one to prefer first."""
        listed = self.layout.roles.get(role, []) if self.layout else []

        def preference(header: str) -> tuple[int, int]:
            rank = header_rank(role, header)
            return listed.index(spelt(header)) if spelt(header) in listed else len(listed), 99 if rank is None else rank

        return sorted((header for header in self.source.headers if self.roles.get(header) == role), key=preference)

    def column(self, role: str) -> str | None:
        return next(iter(self.columns(role)), None)

    def without(self, headers: list[str]) -> "Proposal":
        return replace(self, roles=self.roles | dict.fromkeys(headers, IGNORE))

    def wants(self, role: str) -> bool:
        """Whether another column could be given this role."""
        is_possible = role in (*ROLES_OF[self.table], IGNORE) and role not in self.closed
        return is_possible and (ROLES[role].repeats or not self.column(role))

    def assign(self, header: str, role: str) -> None:
        """Unless a person has answered otherwise."""
        if header not in self.answered and self.wants(role):
            self.roles[header] = role

    def doubt_role(self, header: str, why: str, roles: list[str], about: str = "") -> None:
        """`roles` are the likely answers."""
        if header not in self.answered:
            options = " or ".join(f'--map {role}="{header}"' for role in roles)
            self.doubts.append(Doubt(f"The column “{header}” {why}.", options, header, about))

    def give_meanings(self, header: str, counts: dict[str, int], proposed: dict[str, str], choices: str) -> None:
        """A person's answers come first, then the layout's, then those `proposed`. The rest are in doubt."""
        known = self.layout.meanings.get(spelt(header), {}) if self.layout else {}
        answers = self.recipe.meanings.get(plain_name(header), {})
        # An answer from when the column had another role is none.
        possible = MEANINGS.get(self.roles[header])
        answers = {value: one for value, one in answers.items() if (one in possible if possible else _is_rate(one))}
        self.counts[header] = counts
        self.meanings[header] = {
            value: answers.get(value_key(value)) or known.get(value) or proposed[value] for value in counts
        }
        if unknown := [value for value, meaning in self.meanings[header].items() if not meaning]:
            listed = ", ".join(f"“{spaced(value[:40])}”" if value else "a blank" for value in unknown[:6])
            text = f"In the column “{header}”, it is not known what these mean: {listed}{', …' * (len(unknown) > 6)}."
            if unknown == ["1"] and not possible:
                text = f"The column “{header}” has only whole numbers, which may be cents."
            option = f'--value "{header}:{unknown[0][:40]}=MEANING" for each ({choices})'
            self.doubts.append(Doubt(text, option, header, "meaning"))


def _is_rate(meaning: str) -> bool:
    return meaning == IGNORE or meaning[:1].isdigit()


def value_counts(cells: pl.Series, spelt: Callable[[pl.Series], pl.Series] = as_text) -> dict[str, int]:
    """Of the cells as they are `spelt`, the commonest first. A blank is an empty text."""
    counts = cells.to_frame("value").group_by("value").len()
    counts = counts.with_columns(spelt(counts["value"]).fill_null("")).group_by("value").sum()
    return dict(counts.sort("len", "value", descending=[True, False]).rows())
