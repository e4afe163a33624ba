"""The error that is shown to a person as a message, with no traceback."""


class BadInput(Exception):
    """A problem that the person can fix. The message is one line: the cause, then what to do."""

    def __init__(self, message: str) -> None:
        # Messages quote file names and cells, which may hold line breaks or terminal escapes.
        printable = [character if character.isprintable() else " " for character in message]
        super().__init__("".join(printable))
