"""The rows of a list that named nobody, as a download."""

import polars as pl
from django.http import HttpResponseBase, HttpResponseGone

from audiences.core.downloads import attachment
from audiences.core.jobs.models import Folder
from audiences.seeds.models import Seed
from workers.exports.formats import render_csv


def unmatched_rows(seed: Seed) -> HttpResponseBase:
    return download_rows(seed.unmatched, str(seed))


def download_rows(unmatched: Folder | None, name: str) -> HttpResponseBase:
    if not unmatched:
        return HttpResponseGone("These rows are no longer kept.", content_type="text/plain")
    return attachment(render_csv(pl.read_parquet(unmatched.path / "rows.parquet")), f"{name} unmatched", "csv")
