"""Counts of people as the site gives them out. None is given for a group so small that it could reveal a person."""

from workers.reading.limits import MIN_GROUP


def reportable_count(count: int | None) -> int | None:
    """The count, or None if it is below the privacy floor."""
    if count is None or count < MIN_GROUP:
        return None
    return count


def people_count(count: int | None) -> str:
    """The count as a page writes it: "1,200", or "fewer than 10" below the privacy floor."""
    if reportable_count(count) is None:
        return f"fewer than {MIN_GROUP}"
    return f"{count:,}"
