"""Exports as streamed responses."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from audiences.accounts import access
from audiences.crowding import Download
from audiences.jobs.tidy import delete_folders, unused_folders
from audiences.models import Account, Delivery, Export
from audiences.privacy.models import audit
from workers.exports.formats import FORMATS, render_zip

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "zip": "application/zip",
}


def download(account: Account, export: Export, removals: bool = False) -> StreamingHttpResponse:
    """Its people, or those who have since opted out or been forgotten."""
    for right in ["export", *["contacts"] * export.contacts]:
        access.require(account, right, export.universe)
    shown = access.shown(account, export.universe)
    if removals:
        forgotten = list(export.deliveries.filter(is_forgotten=True))
        people = export.removals(shown)
        files = export.removal_files(people)
        files[-1] = _then_delivered(files[-1], export, export.removals_digest(), forgotten)
    else:
        people, files = export.send(shown)
    name, suffix = f"{'Removals from ' * removals}{export.name} {export.format}", FORMATS[export.format].suffix
    filename = name.removesuffix(f" {suffix}")
    if len(files) > 1:
        files, suffix = [render_zip({f"part-{n}.{suffix}": file for n, file in enumerate(files, 1)})], "zip"
    response = attachment(files[0], filename, suffix)
    audit(account, "exported", f"{name}: {people.height:,} people{' with contacts' * export.contacts}", export.universe)
    return response


def _then_delivered(chunks: Iterator[bytes], export: Export, digest: str, forgotten: list[Delivery]) -> Iterator[bytes]:
    """A download that breaks off leaves the removals due, and the hashes of the forgotten for the next."""
    yield from chunks
    Export.objects.filter(pk=export.pk).update(removed=digest)
    Delivery.objects.filter(pk__in=[one.pk for one in forgotten]).delete()
    if forgotten:
        delete_folders(unused_folders().filter(pk__in=[one.folder_id for one in forgotten]))


def attachment(chunks: Iterator[bytes], name: str, suffix: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(
        as_attachment=True, filename=f"{slugify(name, allow_unicode=True)}.{suffix}"
    )
    return StreamingHttpResponse(
        Download(chunks), content_type=CONTENT_TYPES[suffix], headers={"Content-Disposition": disposition}
    )
