"""The storage's address, as options for django-storages."""

import sys
from typing import Any
from urllib.parse import parse_qsl

OPTIONS = {"endpoint": "endpoint_url", "region": "region_name", "access_key": "access_key", "secret_key": "secret_key"}


def bucket_options(url: str) -> dict[str, Any]:
    """What the address leaves out comes from the AWS variables, which `s3://` sources use too."""
    address, _, query = url.partition("?")
    given = dict(parse_qsl(query.replace("+", "%2B")))  # In a key, a plus is no space.
    if not address.startswith("s3://") or given.keys() - OPTIONS.keys():
        sys.exit(f"LOOKALIKE_STORAGE_URL must be like s3://bucket/prefix. After a ? it may set {', '.join(OPTIONS)}.")
    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    options: dict[str, Any] = {OPTIONS[name]: value for name, value in given.items()}
    if "access_key" in options:
        options["security_token"] = None  # AWS_SESSION_TOKEN belongs to the other key.
    return {"bucket_name": bucket, "location": prefix.strip("/"), **options}
