"""A recipe's answers, applied to the files and columns of this upload."""

from collections import Counter
from dataclasses import replace

from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.recipe import ANY, Recipe
from workers.reading.roles import IGNORE, ORDERS, PROFILE, ROLES, ROLES_OF
from workers.reading.source import Source
from workers.reading.sources import key_of
from workers.reading.words import is_word


def with_own_keys(sources: list[Source], recipe: Recipe) -> list[Source]:
    """Give sources that share a key, as orders.csv and orders_export.csv do, their whole names as keys."""
    sharing = Counter(source.key for source in sources)

    def key(source: Source) -> str:
        whole = plain_name(source.sheet.name)
        if source.is_folder or not whole.startswith(source.key):
            return source.key
        if sharing[source.key] > 1:
            return whole
        if whole in recipe.tables:
            return source.key if recipe.tables[whole] == recipe.tables.get(source.key) else whole
        # To pass over orders_export.csv is not to pass over an orders.csv that comes alone.
        passed_over = [name.rpartition("_")[0] for name, table in recipe.tables.items() if table == IGNORE]
        was_of_another = any(name != source.key and key_of(name) == source.key for name in passed_over)
        return whole if was_of_another and whole.rpartition("_")[0] == source.key else source.key

    return [replace(source, key=key(source)) for source in sources]


def take_answers(proposal: Proposal) -> None:
    """Give the columns the roles that people have answered."""
    answers = _roles_by_column(proposal)
    for role, name in _mapping(proposal).items():
        column = _header_called(proposal.source, name)
        # Another of a person's e-mails or statuses may still help, but an amount must be counted once.
        is_exclusive = role == "amount" or not ROLES[role].repeats
        if not name or (column and is_exclusive):
            answers = {header: given for header, given in answers.items() if given != role}
            proposal.closed.add(role)
        if column:
            answers[column] = role
    for header, role in answers.items():
        if ROLES[role].repeats or not proposal.column(role):
            proposal.roles[header] = role
            proposal.answered.add(header)


def _roles_by_column(proposal: Proposal) -> dict[str, str]:
    """By header, the role that the recipe has saved for that column."""
    recipe = proposal.recipe
    possible = (*ROLES_OF[proposal.table], IGNORE)
    by_name = recipe.roles.get(proposal.table, {}) | recipe.roles.get(ANY, {})
    by_name |= {name: role for name, role in recipe.consent.items() if role in ("consent", "refusal")}
    answers = {}
    for header in proposal.source.headers:
        role = by_name.get(plain_name(header), "")
        is_not_consent = recipe.consent.get(plain_name(header)) == IGNORE and role in ("consent", "refusal")
        if role in possible and not is_not_consent:
            answers[header] = role
        elif proposal.table == ORDERS and header in (recipe.profile or ()):
            answers[header] = PROFILE
        elif proposal.table == ORDERS and _was_unset_in_release(recipe, header):
            answers[header] = IGNORE
    return answers


def _was_unset_in_release(recipe: Recipe, header: str) -> bool:
    """Whether release 0.2 would have given this column a role that its saved recipe leaves blank."""
    blanks = recipe.released_blanks
    # Beside a price, the release passed over a bare "Amount" by itself.
    patterns = [*blanks, "amount_without_price"] if {"amount", "price"} <= set(blanks) else blanks
    return any(is_word("released", pattern, header) for pattern in patterns)


def _mapping(proposal: Proposal) -> dict[str, str]:
    """By role, the headers that `--map` named for this table. To unset a role for no table is to unset it in orders."""
    mapping = {}
    for name, header in sorted(proposal.recipe.mapping.items(), key=lambda answer: "." in answer[0]):
        table, _, role = name.rpartition(".")
        is_for_this_table = table == proposal.table
        is_for_any_table = not table and (header or proposal.table == ORDERS)
        if (is_for_this_table or is_for_any_table) and role in ROLES_OF[proposal.table]:
            mapping[role] = header
    return mapping


def _header_called(source: Source, name: str) -> str | None:
    """The header with this name, or else the first that differs from it only in spelling."""
    alike = [header for header in source.headers if name and plain_name(header) == plain_name(name)]
    return name if name in alike else next(iter(alike), None)


def doubt_lost_columns(proposals: list[Proposal], recipe: Recipe) -> None:
    """Raise a doubt for each column that `--map` named and no file has: it was mistyped, or the export has changed."""
    for name, header in recipe.mapping.items():
        table, _, role = name.rpartition(".")
        meant = [one for one in proposals if one.table == (table or ORDERS) and role in ROLES_OF[one.table]]
        searched = meant if table else proposals
        if header and meant and not any(_header_called(one.source, header) for one in searched):
            text = f"It has no column “{header}”, which its mapping names."
            meant[0].doubts.append(Doubt(text, f"--map {role}=COLUMN, or --map {role}= for none"))
