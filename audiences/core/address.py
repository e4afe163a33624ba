"""The site's address, for links that are read outside it."""

from django.conf import settings

# Where `run` listens unless it is told otherwise.
DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def record_address(host: str, port: int) -> None:
    """Save where the site listens to a file in the home, for workers, which may be started apart from the site."""
    # Without a public address, only this machine's own names are served.
    loopback = "[::1]" if ":" in host else "127.0.0.1"
    (settings.HOME / "address").write_text(f"http://{loopback}:{port}")


def site_address() -> str:
    if settings.SITE_URL:
        return settings.SITE_URL
    file = settings.HOME / "address"
    recorded = file.read_text() if file.exists() else ""
    return recorded or DEFAULT_ADDRESS
