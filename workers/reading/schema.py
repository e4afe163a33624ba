"""The eight tables of a universe, and the kind of each column."""

from dataclasses import dataclass, field

from workers.reading.layout import plain_name


@dataclass(frozen=True)
class TableSpec:
    about: str
    required: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)
    # Other columns are kept when their name starts with this; None keeps none.
    extras: str | None = None
    # Without it the table is a log, in which equal rows are separate events.
    one_row_per: tuple[str, ...] = ()

    @property
    def kinds(self) -> dict[str, str]:
        return {**self.required, **self.optional}

    @property
    def user_columns(self) -> list[str]:
        return [name for name, kind in self.required.items() if kind == "user"]

    def column_for(self, header: object) -> str | None:
        """The column that a header stands for, however it is spelt."""
        name = plain_name(header).replace("_", "")
        for column in self.kinds:
            if name == column.replace("_", "") or name in SYNONYMS.get(column, ()):
                return column
        return None


SYNONYMS = {
    "email": ("emailaddress", "mail", "emailadresse", "customeremail"),
    "phone": ("phonenumber", "mobile", "mobilephone", "telephone"),
}

TABLES = {
    "users": TableSpec(
        "Who they are", {"user_id": "user"}, {"email": "text", "phone": "text"}, extras="", one_row_per=("user_id",)
    ),
    "labels": TableSpec(
        "Tags and interests, for some users", {"user_id": "user", "label": "text"}, one_row_per=("user_id", "label")
    ),
    "posts": TableSpec("What they wrote", {"user_id": "user", "text": "text"}, {"post_id": "id", "timestamp": "time"}),
    "images": TableSpec("Their pictures", {"user_id": "user", "path": "text"}),
    "edges": TableSpec(
        "Who follows, reposts or comments on whom",
        {"source": "user", "target": "user"},
        {"kind": "name", "weight": "number"},
    ),
    "events": TableSpec(
        "What they viewed, bought or skipped",
        {"user_id": "user"},
        {
            "item_id": "id",
            "timestamp": "time",
            "event": "name",
            "value": "number",
            "dwell_seconds": "number",
            "order_id": "id",
        },
    ),
    "items": TableSpec(
        "The catalogue",
        {"item_id": "id"},
        {"title": "text", "category": "text", "region": "text", "price": "number"},
        extras="",
        one_row_per=("item_id",),
    ),
    "impressions": TableSpec(
        "What they were shown, and whether they clicked",
        {"user_id": "user", "item_id": "id", "timestamp": "time", "click": "flag"},
        {
            **dict.fromkeys(("like", "complete", "skip", "convert"), "flag"),
            "request_id": "id",
            "position": "number",
        },
        extras="context_",
    ),
}
