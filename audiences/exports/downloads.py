"""Exports as streamed responses."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse

from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.core.downloads import attachment
from audiences.core.jobs.tidy import delete_folders, unused_folders
from audiences.exports.models import Delivery, Export
from audiences.universes import access
from workers.exports.formats import FORMATS, render_zip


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
    name = f"{'Removals from ' * removals}{export.name} {export.format}"
    suffix = FORMATS[export.format].suffix
    filename = name.removesuffix(f" {suffix}")
    if len(files) > 1:
        files = [render_zip({f"part-{n}.{suffix}": file for n, file in enumerate(files, 1)})]
        suffix = "zip"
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
