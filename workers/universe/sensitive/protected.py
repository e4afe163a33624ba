"""The traits that an audience for housing, employment or credit may not be chosen by."""

import polars as pl

PROTECTED_COLUMN = (
    r"(^|_)(age|birth\w*|born|dob|yob|generation|gender|sex|salutation|zip\w*|post_?code|postal\w*|plz"
    r"|年龄|性别|邮编)(_|$)"
)
PROTECTED_LABEL = (
    r"\b(wom[ae]n|m[ae]n|(fe)?males?|mums?|moms?|dads?|seniors?|teens?|retirees?|millennials?|gen [xyz])\b"
)


def is_protected() -> pl.Expr:
    """For a table of a build's inputs: whether each one reveals age, gender or postcode."""
    column = (pl.col("block") == "profile") & pl.col("field").str.contains(PROTECTED_COLUMN)
    return column | ((pl.col("kind") == "label") & pl.col("value").str.contains(PROTECTED_LABEL))
