"""The API itself: tokens, rate limit, errors, and the bridge to the pages' forms."""

import json
from typing import Any, TypeVar

from django import forms
from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.security import HttpBearer

from audiences.api.throttling import AccountThrottle
from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import digest_of
from audiences.core.crowding import Crowded
from audiences.core.forms import first_error
from workers.core.errors import BadInput

Form = TypeVar("Form", bound=forms.BaseForm)
FLAGS = {**dict.fromkeys(("true", "1", "yes", "on"), True), **dict.fromkeys(("false", "0", "no", "off", ""), False)}
TYPES = {forms.BooleanField: "boolean", forms.FloatField: "number", forms.IntegerField: "integer"}
# In SQL, since the ORM would take a tenth of a scoring request to write it.
HOLDER = """
    SELECT account.* FROM audiences_account account JOIN audiences_token token ON token.account_id = account.id
    WHERE token.digest = %s AND account.is_active
"""


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Account | None:
        for account in Account.objects.raw(HOLDER, [digest_of(token)]):
            request.user = account
            return account
        return None


api = NinjaAPI(
    title="Lookalike",
    description="Send `Authorization: Bearer TOKEN`. Slow work answers with a job: `/api/jobs/{id}?wait=20`.",
    auth=TokenAuth(),
    throttle=AccountThrottle("api", settings.API_RATE),
    urls_namespace="api",
    docs_url=None,
)


@api.exception_handler(BadInput)
def refused(request: HttpRequest, error: BadInput) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=400)


@api.exception_handler(ValidationError)
def malformed(request: HttpRequest, error: ValidationError) -> HttpResponse:
    if (first := error.errors[0])["loc"][0] != "body":
        return api.create_response(request, {"detail": error.errors}, status=422)
    return refused(request, BadInput(f"{'.'.join(map(str, first['loc'][2:])) or 'The body'}: {first['msg']}."))


@api.exception_handler(RequestDataTooBig)
def too_big(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 10**6
    return refused(
        request, BadInput(f"The request holds more than {megabytes} MB of text. Send a long list as a file.")
    )


@api.exception_handler(PermissionDenied)
def forbidden(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403)


@api.exception_handler(Crowded)
def crowded(request: HttpRequest, error: Crowded) -> HttpResponse:
    response = api.create_response(request, {"detail": str(error)}, status=429)
    response["Retry-After"] = "5"
    return response


def valid(form: type[Form], request: HttpRequest, *arguments: Any, **options: Any) -> Form:
    """A page's form, filled from JSON, form data or the query. What is left out is as the page would show it."""
    blank = form(*arguments, **options)
    sent = _sent(request)
    if unknown := sorted({*sent, *request.FILES} - blank.fields.keys()):
        raise BadInput(f"There is no field “{unknown[0]}” here. Choose from: {', '.join(blank.fields)}.")
    if misplaced := [name for name in request.FILES if not isinstance(blank.fields[name], forms.FileField)]:
        raise BadInput(f"{misplaced[0]} takes text, not a file.")
    data = {field.name: field.value() for field in blank if field.value() is not None}
    data |= {name: _value(name, blank.fields[name], values) for name, values in sent.items()}
    bound = form(*arguments, **{**options, "data": data, "files": request.FILES})
    if not bound.is_valid():
        raise BadInput(first_error(bound))
    return bound


def _value(name: str, field: forms.Field, values: list[str]) -> object:
    """Stricter than a browser needs: a checkbox would take "no" for a tick."""
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        return [value for value in values if value]  # Form data has no other way to send an empty list.
    if isinstance(field.widget, forms.Textarea):
        return "\n".join(values)
    if len(values) > 1:
        raise BadInput(f"{name} takes one value, not a list.")
    value = values[0] if values else ""
    if value and isinstance(field, forms.FileField):
        raise BadInput(f"{name} takes a file, sent as form data.")
    if isinstance(field, forms.BooleanField):
        if value.lower() not in FLAGS:
            raise BadInput(f"{name} takes true or false.")
        return FLAGS[value.lower()]
    return value


def _sent(request: HttpRequest) -> dict[str, list[str]]:
    if request.content_type != "application/json":
        return dict((request.GET if request.method == "GET" else request.POST).lists())
    try:
        pairs = json.loads(request.body or "{}").items()
    except (ValueError, AttributeError, RecursionError):
        raise BadInput("The body must be a JSON object.") from None
    return {
        name: [str(v) for v in (value if isinstance(value, list) else [value]) if v is not None]
        for name, value in pairs
    }


def takes(form: type[forms.Form] | type[forms.ModelForm], in_query: bool = False) -> dict[str, Any]:
    """A form's fields, for the OpenAPI document. Those that depend on the data may stand beside them."""
    fields = {name: _schema(field) for name, field in form.base_fields.items()}
    if in_query:
        return {"parameters": [{"in": "query", "name": name, "schema": schema} for name, schema in fields.items()]}
    return {"requestBody": {"content": {"multipart/form-data": {"schema": {"type": "object", "properties": fields}}}}}


def _schema(field: forms.Field) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": next((name for kind, name in TYPES.items() if isinstance(field, kind)), "string")}
    if isinstance(field, forms.FileField):
        schema["format"] = "binary"
    if type(field) is forms.ChoiceField and (choices := [value for value, _ in field.choices]):  # type: ignore[misc, union-attr]
        schema["enum"] = choices
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        schema = {"type": "array", "items": schema}
    if not isinstance(field, forms.FileField):
        # The API reference would otherwise fill in "string" or 0, which the form refuses.
        blank = {"boolean": False, "array": []}.get(schema["type"], "")
        schema["example"] = field.initial if isinstance(field.initial, str | int | float | list) else blank
    return {**schema, "description": ". ".join(filter(None, map(str, (field.label or "", field.help_text))))}
