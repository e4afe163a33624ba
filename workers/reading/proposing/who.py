"""Which columns say who a row is about."""

from itertools import permutations

import polars as pl

from workers.reading.contacts import parse_emails
from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import assign_named, holds_emails, holds_flags, named
from workers.reading.proposing.figures import CHECKED_ROWS
from workers.reading.roles import IGNORE, REFUSALS, ROLES_OF
from workers.reading.source import SAMPLE
from workers.reading.values import first_text, parse_ids
from workers.reading.words import has_words, header_rank

OF_PEOPLE = ("users", REFUSALS)
# Fewer shared ids than this, or a smaller share of them, may be shared by chance.
MIN_SHARED = 5
SHARED_SHARE = 0.5


def propose_who(proposal: Proposal) -> None:
    source = proposal.source
    for role in ("email", "phone", "country"):
        if not proposal.layout or not proposal.column(role):
            for header in named(source, role, proposal.free):
                proposal.assign(header, role)
    if not proposal.column("email") and proposal.wants("email"):
        _email_by_values(proposal)
    elif not proposal.layout and proposal.wants("email") and not _is_documented_id(proposal):
        _fill_in_emails(proposal)
    if proposal.table in OF_PEOPLE:
        _id_of_a_profile(proposal)
    else:
        assign_named(proposal, "customer", "visitor")


def _email_by_values(proposal: Proposal) -> None:
    theirs = [header for header in proposal.free if not has_words("patterns", "someone_else", header)]
    found = [header for header in theirs if holds_emails(proposal.source.sample(header))]
    found = [header for header in found if header_rank("customer", header) is None]
    if found and not (proposal.is_documented and proposal.column("customer") and len(found) > 1):
        proposal.assign(found[0], "email")
        if len(found) > 1:
            why = f"holds e-mail addresses, and so does “{found[1]}”. Only the customer's should be read"
            proposal.doubt_role(found[0], why, ["email"], about="who")


def _is_documented_id(proposal: Proposal) -> bool:
    return proposal.source.has_tables_own_name and bool(proposal.column("customer"))


def _fill_in_emails(proposal: Proposal) -> None:
    """Where the column that is named for it has gaps, another of the same addresses fills them."""
    headers = proposal.columns("email")
    if not proposal.answered.isdisjoint(headers) or not all(proposal.rows[one].has_nulls() for one in headers):
        return
    rows = proposal.rows.gather_every(1 + proposal.rows.height // SAMPLE)
    for header in proposal.free:
        if has_words("patterns", "someone_else", header) or header_rank("customer", header) is not None:
            continue
        if not holds_emails(proposal.source.sample(header)):
            continue
        known = parse_emails(first_text(rows, headers))
        other = parse_emails(rows[header])
        if other.count() <= known.count():
            continue
        agreeing = (known == other).drop_nulls()
        proposal.assign(header, "email")
        if agreeing.sum() < 0.9 * len(agreeing):
            why = f"has more e-mail addresses than “{headers[0]}”, and other ones. Only the customer's should be read"
            proposal.doubt_role(header, why, ["email", IGNORE], about="who")


def _id_of_a_profile(proposal: Proposal) -> None:
    """Beside an e-mail, the shop's own id is only `other_id`: the e-mail is the id until something needs that one."""
    source = proposal.source
    found = named(source, "customer", proposal.free)
    found += [header for header in proposal.free if plain_name(header) == "id" and _is_unique(proposal, header)]
    if not found or proposal.column("other_id") or proposal.column("customer"):
        return
    # Some systems give a customer a new id with each order, and name the lasting one so.
    if len(found) > 1 and (lasting := [header for header in found if "unique" in plain_name(header)]):
        proposal.assign(lasting[0], "customer")
        proposal.assign(next(header for header in found if header != lasting[0]), "other_id")
    else:
        # A contact has an id of their own, and that of their company.
        if len(found) > 1:
            found.sort(key=lambda header: not _is_unique(proposal, header))
        proposal.assign(found[0], "other_id" if proposal.column("email") else "customer")


def _is_unique(proposal: Proposal, header: str) -> bool:
    cells = proposal.rows[header].filter(proposal.source.part == 0).drop_nulls()
    return cells.n_unique() > 0.95 * len(cells)


def join_by_values(proposals: list[Proposal]) -> None:
    """A column whose values are another file's ids is the join, whatever it is called."""
    for ours, theirs in permutations(proposals, 2):
        is_profiles = ours.table in OF_PEOPLE
        has_documented_id = ours.is_documented and ours.column("customer")
        is_open = "customer" in ROLES_OF[ours.table] and "customer" not in ours.closed and not has_documented_id
        own = ours.column("customer") or ours.column("other_id")
        known = _ids(theirs, theirs.column("other_id") or theirs.column("customer"))
        if is_profiles == (theirs.table in OF_PEOPLE) or not is_open or known.is_empty():
            continue
        if own and (own in ours.answered or _shared(_ids(ours, own), known)):
            continue
        candidates = [header for header in ours.free if not holds_flags(ours.source.sample(header))]
        shared = {header: count for header in candidates if (count := _shared(_ids(ours, header), known))}
        if is_profiles:
            shared = {header: count for header, count in shared.items() if _is_unique(ours, header)}
        if shared:
            _take_join(ours, max(shared, key=shared.__getitem__), own, theirs)


def _take_join(ours: Proposal, header: str, own: str | None, theirs: Proposal) -> None:
    if own and ours.roles[own] == "customer" and ours.table in OF_PEOPLE:
        ours.assign(header, "other_id")
    else:
        role = ours.roles.pop(own) if own else "other_id" if ours.table in OF_PEOPLE else "customer"
        ours.assign(header, role)
    # Any column of small numbers shares some with another.
    sample = ours.source.sample(header)
    if sample.str.contains(r"^\d{1,3}$").all() and "id" not in plain_name(header).split("_"):
        why = f"has the customer ids of {theirs.source.name}, but such small numbers may match by chance"
        ours.doubt_role(header, why, [ours.roles.get(header, "customer"), "ignore"], about="who")


def _ids(proposal: Proposal, header: str | None) -> pl.Series:
    if not header:
        return pl.Series(dtype=pl.String)
    ids = parse_ids(proposal.rows[header].drop_nulls().unique()).drop_nulls()
    return parse_emails(ids).fill_null(ids) if ids.head(100).str.contains("@").any() else ids


def _shared(ids: pl.Series, known: pl.Series) -> int:
    """How many are in both, or nothing if that is too few."""
    count = int(ids.is_in(known.implode()).sum())
    return count if count >= max(min(MIN_SHARED, len(known)), SHARED_SHARE * min(len(ids), len(known))) else 0


def take_ids_in_use(proposals: list[Proposal], known: pl.DataFrame) -> None:
    """A customer file's own ids become the users' ids once orders, or the universe, go by them."""
    in_use = [known.filter(pl.col("user_id").ne_missing(pl.col("email")))]
    in_use += [_ids_and_emails(one, "customer") for one in proposals if one.table not in OF_PEOPLE]
    for proposal in proposals:
        header = proposal.column("other_id")
        if header and not proposal.column("customer") and "customer" not in proposal.closed:
            ours = _ids_and_emails(proposal, "other_id")
            if not proposal.column("email") or any(are_same_ids(ours, theirs) for theirs in in_use):
                proposal.roles[header] = "customer"


def _ids_and_emails(proposal: Proposal, role: str) -> pl.DataFrame:
    headers = {"user_id": proposal.column(role), "email": proposal.column("email")}
    if not headers["user_id"]:
        return pl.DataFrame(schema=dict.fromkeys(headers, pl.String))
    pairs = proposal.rows.select(
        **{name: header or pl.lit(None, pl.String) for name, header in headers.items()}
    ).unique()
    return pl.DataFrame([parse_ids(pairs["user_id"]), parse_emails(pairs["email"])]).drop_nulls("user_id")


def are_same_ids(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """Of two tables of `user_id` and `email`. Two systems' numbers often coincide, and then their e-mails disagree."""
    both = ours.select("user_id", "email").join(theirs.select("user_id", "email"), on="user_id")
    agreeing = both.select(pl.col("email") == pl.col("email_right")).to_series().drop_nulls()
    if len(agreeing):
        return agreeing.sum() >= len(agreeing) / 2
    return both["user_id"].n_unique() >= max(1, SHARED_SHARE * min(one["user_id"].n_unique() for one in (ours, theirs)))


def doubt_shared_ids(proposal: Proposal) -> None:
    """Under a company's id, its contacts would become one user."""
    header = proposal.column("customer")
    email = proposal.column("email")
    if proposal.table != "users" or not header or not email or header_rank("customer", header) == 0:
        return
    pairs = proposal.rows.select(header, email).head(CHECKED_ROWS).drop_nulls().unique()
    if pairs.height >= MIN_SHARED and pairs[header].n_unique() < 0.7 * pairs.height:
        why = "has one id for several e-mail addresses, which would become one user"
        proposal.doubt_role(header, why, ["users.customer", "users.ignore"], about="who")


def doubt_if_nobody(proposal: Proposal) -> None:
    if proposal.names_people or not proposal.wants("customer"):
        return
    text = f"No column says who each row is about. It has: {', '.join(proposal.source.headers[:12])}."
    proposal.doubts.append(Doubt(text, "--map customer=COLUMN, --map email=COLUMN or --map phone=COLUMN", about="who"))
