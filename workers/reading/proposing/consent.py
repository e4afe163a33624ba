"""Which columns say whether someone refused."""

import re

from workers.core.wording import counted
from workers.reading.consent import A_DATE, BLANK, NO, OPT_OUT, YES, consent_values, meaning_of
from workers.reading.layout import plain_name
from workers.reading.proposal import MAX_VALUES, Doubt, Proposal, value_counts
from workers.reading.proposing.evidence import holds_flags, holds_numbers
from workers.reading.proposing.who import PEOPLE_TABLES
from workers.reading.roles import MEANINGS, ORDERS
from workers.reading.words import has_words, is_understood, is_word

# The manual says of these that a value which cannot be read opts out.
DOCUMENTED = re.compile(r"opt_out|unsubscribed|do_not_contact|accepts_email_marketing|opt_in|\w*consent")
PLAIN_FLAGS = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n", "x"}
FEW_CHOICES = 5


def propose_consent(proposal: Proposal) -> None:
    for header in proposal.free:
        if plain_name(header) in proposal.recipe.consent:
            continue
        if role := _role_of(proposal, header):
            proposal.assign(header, role)
    for role in ("consent", "refusal"):
        for header in proposal.columns(role):
            _give_meanings(proposal, header, role)


def _role_of(proposal: Proposal, header: str) -> str | None:
    """Whether a column is a "consent" or a "refusal", going by its header and values.

    An unsure guess raises a doubt.
    """

    def says(words: str) -> bool:
        return has_words("consent", words, header)

    sample = proposal.source.sample(header)
    if says("about_it") or (sample.is_empty() and not says("refusal") and not says("consent")):
        return None
    if says("refusal"):
        return "refusal"
    if says("other_channel"):
        return None
    # All of a column of words is looked at, since a few refusals may be all that tells what it is.
    is_words = sample.n_unique() <= MAX_VALUES and not holds_numbers(sample)
    values = set(consent_values(proposal.rows[header].unique() if is_words else sample)) - {BLANK}
    if says("consent"):
        is_when = A_DATE in values or re.search(r"_(at|date|time|timestamp)$", plain_name(header))
        is_only_a_date = is_when and not any(map(_is_an_answer, values))
        return None if is_only_a_date else "consent"
    if is_words and any(is_word("consent", "refused", value) and value not in ("spam", "cleaned") for value in values):
        return "consent"
    is_a_choice = is_words and (_is_named_as_preference(header) or 0 < len(values - {A_DATE}) <= FEW_CHOICES)
    if says("perhaps") and (holds_flags(sample) or is_a_choice):
        return _doubt_and_guess(proposal, header, "may say who agreed to marketing, or who refused")
    if proposal.column("email") or proposal.column("phone"):
        return _role_beside_contacts(proposal, header, values)
    return None


def _role_beside_contacts(proposal: Proposal, header: str, values: set[str]) -> str | None:
    """Beside e-mails or phones, raise a doubt about any column of statuses or flags that may be about consent."""
    says_status = has_words("consent", "status", header)
    is_status = proposal.table in PEOPLE_TABLES and says_status and len(values) <= MAX_VALUES
    if is_status and not all(map(_is_no_refusal, values)):
        return _doubt_and_guess(proposal, header, "has statuses that may be about consent")
    if _is_unexplained_flag(proposal, header, values):
        # Its header gives no hint of which way round it is, so no role is proposed.
        _doubt(proposal, header, "says yes or no beside contact details, so it may say who refused marketing")
    return None


def _is_an_answer(value: str) -> bool:
    return value in (*YES, *NO) or any(is_word("consent", words, value) for words in ("agreed", "refused"))


def _is_unexplained_flag(proposal: Proposal, header: str, values: set[str]) -> bool:
    """Whether a column says yes or no under a header that is not understood."""
    if proposal.layout or not values or is_understood(header) or any(one.column == header for one in proposal.doubts):
        return False
    # The manual lets a documented table have any other columns.
    is_documented = proposal.is_documented and proposal.source.has_tables_own_name
    if is_documented and values <= PLAIN_FLAGS:
        return False
    if values <= {"0", "1"}:
        varies = len(values) == 2 or (values == {"1"} and proposal.rows[header].has_nulls())
        return varies and not has_words("patterns", "harmless_number", header)
    # Among other values, digits are counts and "f" and "x" are genders.
    words = values - {"0", "1", "f", "x"}
    has_both = not words.isdisjoint(YES) and not words.isdisjoint(NO)
    return values <= {*YES, *NO} or (has_both and len(values) <= FEW_CHOICES and not is_documented)


def _is_named_as_preference(header: str) -> bool:
    return plain_name(header).endswith(("status", "preference", "preferences"))


def _is_no_refusal(value: str) -> bool:
    return any(is_word("consent", words, value) for words in ("agreed", "neutral", "of_an_account"))


def _doubt(proposal: Proposal, header: str, why: str) -> None:
    option = f'--consent "{header}=consent", "{header}=refusal" or "{header}=ignore"'
    if proposal.table == ORDERS and not has_words("consent", "perhaps", header):
        option += f', or --map status="{header}"'
    proposal.doubts.append(Doubt(f"The column “{header}” {why}.", option, header, "consent"))


def _doubt_and_guess(proposal: Proposal, header: str, why: str) -> str:
    """Raise a doubt about a column, and return its likelier role."""
    _doubt(proposal, header, why)
    is_negative = re.search(r"(^|_)(not?|dont|withdrawn|revoked|objected|bounced?|baja|退订)(_|$)", plain_name(header))
    return "refusal" if is_negative else "consent"


def _give_meanings(proposal: Proposal, header: str, role: str) -> None:
    counts = value_counts(proposal.rows[header], consent_values)
    name = plain_name(header)
    if counts.keys() == {BLANK}:
        proposal.meanings[header] = {BLANK: "nothing"}
        proposal.counts[header] = counts
        return
    # Under "consents", a blank is no consent. In a column of statuses, it is no status.
    blank_refuses = has_words("consent", "consent", header) or not counts.keys().isdisjoint({*YES, *NO})
    proposed = {value: meaning_of(value, role, name, blank_refuses) for value in counts}
    unreadable = sum(counts[value] for value, meaning in proposed.items() if not meaning)
    filled = sum(counts.values()) - counts.get(BLANK, 0)
    is_known_column = DOCUMENTED.fullmatch(name) or name in proposal.recipe.consent
    if (is_known_column and unreadable <= filled / 2) or name == OPT_OUT or len(counts) > MAX_VALUES:
        answers = proposal.recipe.meanings.get(name, {})
        if unreadable := sum(counts[value] for value in counts if not proposed[value] and value not in answers):
            proposal.source.notes.append(f"{counted(unreadable, 'unreadable value')} of {name} counted as opted out")
        proposed = {value: meaning or "refused" for value, meaning in proposed.items()}
    proposal.give_meanings(header, counts, proposed, ", ".join(MEANINGS[role]))
