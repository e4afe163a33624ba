"""A table as a SQL query. The address comes from the environment, so that no password is ever stored."""

import os
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import polars as pl

from workers.core.errors import BadInput
from workers.reading import limits
from workers.reading.cells import CHUNK_ROWS, Sheet, tidy
from workers.reading.layout import unique_names

URL_VARIABLE = "LOOKALIKE_WAREHOUSE_URL"


def run_query(file: Path) -> Sheet:
    import sqlalchemy

    address = os.environ.get(URL_VARIABLE)
    if not address:
        raise BadInput(f"{file.name} is a query. Set {URL_VARIABLE} to its database, as in postgresql://host/name.")
    query = file.read_text("utf-8-sig", "replace").strip().rstrip(";")
    chunks = []
    count = 0
    try:
        url = sqlalchemy.make_url(address)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg2")
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            options = {"stream_results": True, "no_parameters": True, "postgresql_readonly": True}
            result = connection.execution_options(**options).exec_driver_sql(query)
            names = unique_names(list(result.keys()))
            for rows in result.partitions(CHUNK_ROWS):
                count += len(rows)
                limits.TABLE.check_shape(file.name, count, len(names))
                columns = zip(names, zip(*rows, strict=True), strict=True)
                chunks.append(pl.DataFrame([_column(name, values) for name, values in columns]))
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
        raise BadInput(f"The query {file.name} failed: {cause}") from None
    if not chunks:
        raise BadInput(f"The query {file.name} returned no rows.")
    return Sheet(file.name, tidy(pl.concat(chunks, how="vertical_relaxed")), named=True)


def _column(name: str, values: tuple[object, ...]) -> pl.Series:
    # As text, NUMERIC ids keep every digit, and amounts are read like any other.
    first = next((value for value in values if value is not None), None)
    if isinstance(first, Decimal | UUID | dict | list):
        values = tuple(None if value is None else str(value) for value in values)
    return pl.Series(name, values, strict=False)
