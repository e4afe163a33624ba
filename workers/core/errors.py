class BadInput(Exception):
    """A fault that the person can mend. The message is one line: the cause, then what to do."""

    def __init__(self, message: str) -> None:
        # Messages quote file names and cells, which may hold line breaks or terminal escapes.
        super().__init__("".join(c if c.isprintable() else " " for c in message))
