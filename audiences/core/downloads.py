"""A file as a streamed response."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from audiences.core.crowding import Download

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "zip": "application/zip",
}


def attachment(chunks: Iterator[bytes], name: str, suffix: str) -> StreamingHttpResponse:
    filename = f"{slugify(name, allow_unicode=True)}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=filename)}
    return StreamingHttpResponse(Download(chunks), content_type=CONTENT_TYPES[suffix], headers=headers)
