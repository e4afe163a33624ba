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
        members = audience.members(Size.parse(request.GET.get("size", audience.size)), contacts)
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)
    name = f"{slugify(audience.name, allow_unicode=True) or 'audience'}-{members.height}.csv"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(render_csv(members), content_type="text/csv; charset=utf-8", headers=headers)
