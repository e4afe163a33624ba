"""Exports as streamed responses."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from audiences.accounts import access
from audiences.crowding import Download
from audiences.models import Account, Export
from audiences.privacy.models import audit
from workers.exports.formats import FORMATS, render_zip

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "zip": "application/zip",
}


def download(account: Account, export: Export, removals: bool = False) -> StreamingHttpResponse:
    """Its people, or those of them who have opted out since and must be removed from the platform."""
    for right in ["export", *["contacts"] * export.contacts]:
        access.require(account, right, export.universe)
    people = export.to_remove() if removals else export.current()
    files = export.files(people, access.shown(account, export.universe))
    name, suffix = f"{'Removals from ' * removals}{export.name} {export.format}", FORMATS[export.format].suffix
    filename = name.removesuffix(f" {suffix}")
    if len(files) > 1:
        files, suffix = [render_zip({f"part-{n}.{suffix}": file for n, file in enumerate(files, 1)})], "zip"
    response = attachment(files[0], filename, suffix)
    audit(account, "exported", f"{name}: {people.height:,} people{' with contacts' * export.contacts}", export.universe)
    return response


def attachment(chunks: Iterator[bytes], name: str, suffix: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(
        as_attachment=True, filename=f"{slugify(name, allow_unicode=True)}.{suffix}"
    )
    return StreamingHttpResponse(
        Download(chunks), content_type=CONTENT_TYPES[suffix], headers={"Content-Disposition": disposition}
    )
