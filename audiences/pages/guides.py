"""The guides and the reference, with their pictures."""

from django.http import FileResponse, Http404, HttpResponseBase
from django.shortcuts import render

from audiences.core import manual
from audiences.core.accounts.requests import Request


def show_guide(request: Request, address: str = manual.INDEX) -> HttpResponseBase:
    if image := manual.images().get(address):
        return FileResponse(image.open("rb"))
    if address not in manual.pages():
        raise Http404
    context = {"guide": manual.read_page(address), "is_index": address == manual.INDEX}
    return render(request, "guides/guide.html", context)
