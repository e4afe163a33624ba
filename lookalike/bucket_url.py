"""The storage's address, as options for django-storages."""

import sys
from typing import Any
from urllib.parse import parse_qsl

OPTIONS = {"endpoint": "endpoint_url", "region": "region_name", "access_key": "access_key", "secret_key": "secret_key"}


def bucket_options(url: str) -> dict[str, Any]:
    """Parse `s3://bucket/prefix?name=value`. What it leaves out comes from the AWS environment variables."""
    address, _, query = url.partition("?")
    given = dict(parse_qsl(query.replace("+", "%2B")))  # A secret key may hold a plus, which is not a space.
    unknown = given.keys() - OPTIONS.keys()
    if unknown or not address.startswith("s3://"):
        sys.exit(f"LOOKALIKE_STORAGE_URL must be like s3://bucket/prefix. After a ? it may set {', '.join(OPTIONS)}.")
    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    options: dict[str, Any] = {OPTIONS[name]: value for name, value in given.items()}
    if "access_key" in options:
        options["security_token"] = None  # AWS_SESSION_TOKEN belongs to the other key.
    return {"bucket_name": bucket, "location": prefix.strip("/"), **options}
