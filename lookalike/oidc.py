"""The LOOKALIKE_OIDC_ variables, as django-allauth's settings."""

import hashlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

REQUIRED = ("LOOKALIKE_OIDC_ISSUER", "LOOKALIKE_OIDC_CLIENT_ID", "LOOKALIKE_OIDC_CLIENT_SECRET")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def oidc_apps(environment: Mapping[str, str]) -> list[dict[str, Any]]:
    """The one provider that the environment names, or none."""
    missing = [name for name in REQUIRED if not environment.get(name)]
    if len(missing) == len(REQUIRED):
        return []
    if missing:
        raise SystemExit(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer = environment["LOOKALIKE_OIDC_ISSUER"].rstrip("/")
    address = urlsplit(issuer)
    # Only TLS shows that an answer comes from the provider.
    if address.scheme != "https" and not (address.scheme == "http" and address.hostname in LOOPBACK):
        raise SystemExit("LOOKALIKE_OIDC_ISSUER must start with https://, unless the provider is on this machine.")
    app = {
        # Another issuer may give the same id to another person, so it must not inherit the linked identities.
        "provider_id": f"oidc-{hashlib.sha256(issuer.encode()).hexdigest()[:16]}",
        "name": environment.get("LOOKALIKE_OIDC_NAME") or "single sign-on",
        "client_id": environment["LOOKALIKE_OIDC_CLIENT_ID"],
        "secret": environment["LOOKALIKE_OIDC_CLIENT_SECRET"],
        "settings": {"server_url": issuer, "oauth_pkce_enabled": True},
    }
    return [app]
