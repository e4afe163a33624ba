"""How much a file may hold. docs/reference/files.md states each of these."""

from dataclasses import dataclass

from workers.core.errors import BadInput

MB = 10**6
GB = 10**9
MAX_COLUMNS = 2_000
MAX_CELL_CHARACTERS = 10 * MB
# Of a sheet that is over 99% empty, counting from A1 to its last row and column.
MAX_SPARSE_CELLS = 5_000_000
MAX_FILES_IN_ZIP = 2_000_000
MAX_PIXELS = 120_000_000
# The privacy floor: no figure describes fewer people than this.
MIN_GROUP = 10
# A seed's report describes its people, so a seed is never smaller than the floor.
MIN_SEED = MIN_GROUP
# Honest tables shrink up to about a hundredfold in a zip; bombs shrink a thousandfold.
MAX_ZIP_RATIO = 250


@dataclass(frozen=True)
class Limits:
    """The largest file that may be read for one purpose. `subject` names the purpose in messages."""

    subject: str
    bytes: int
    rows: int

    def check_bytes(self, name: str, size: int) -> None:
        if size > self.bytes:
            raise BadInput(f"{name} holds more than {self.bytes // MB:,} MB, the limit for {self.subject}.")

    def check_shape(self, name: str, rows: int, columns: int) -> None:
        if rows > self.rows:
            raise BadInput(f"{name} has more than {self.rows:,} rows, the limit for {self.subject}.")
        if columns > MAX_COLUMNS:
            raise BadInput(f"{name} has more than {MAX_COLUMNS:,} columns, the limit for {self.subject}.")


SEED = Limits("a seed", 500 * MB, 5_000_000)
CANDIDATES = Limits("a file to score", 2 * GB, 20_000_000)
TABLE = Limits("one file of a table", 8 * GB, 500_000_000)
UNIVERSE = Limits("one upload", 50 * GB, TABLE.rows)
