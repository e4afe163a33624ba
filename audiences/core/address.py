"""The site's address, for links that are read outside it."""

from django.conf import settings

# Where `run` listens unless it is told otherwise.
USUAL = "http://127.0.0.1:8000"


def record_address(host: str, port: int) -> None:
    """In the home, since workers are processes of their own and may be started apart from the site."""
    # Without a public address, only this machine's own names are served.
    loopback = "[::1]" if ":" in host else "127.0.0.1"
    (settings.HOME / "address").write_text(f"http://{loopback}:{port}")


def site_address() -> str:
    recorded = settings.HOME / "address"
    return settings.SITE_URL or (recorded.exists() and recorded.read_text()) or USUAL
