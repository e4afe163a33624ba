import polars as pl
from django.contrib import messages
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from audiences.accounts import access
from audiences.pages import Request
from workers.errors import BadInput
from workers.exports.formats import render_csv
from workers.exports.size import Size


def download_audience(request: Request, pk: int) -> HttpResponseBase:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    access.require(request.user, "export", audience.universe)
    if contacts := "contacts" in request.GET:
        access.require(request.user, "contacts", audience.universe)
    try:
        size = Size.parse(request.GET.get("size", audience.size))
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)
    may_see_ids = "contacts" in access.rights(request.user, audience.universe)
    members = audience.members(size, "contacts" if contacts else "ids" if may_see_ids else "hashes").drop("key")
    return csv_download(members, f"{audience.name} {members.height}")


def csv_download(rows: pl.DataFrame, name: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{slugify(name, allow_unicode=True)}.csv")
    headers = {"Content-Disposition": disposition}
    return StreamingHttpResponse(render_csv(rows), content_type="text/csv; charset=utf-8", headers=headers)
