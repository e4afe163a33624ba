"""Figures as the site writes them."""


def people_count(count: int | None) -> str:
    return f"{count:,}" if count and count >= 10 else "fewer than 10"
