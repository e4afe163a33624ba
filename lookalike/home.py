"""The folder that holds all state, readable by its owner alone."""

import atexit
import os
import secrets
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from workers.core.scratch import scratch_folder


def prepare_home() -> Path:
    home = Path(os.environ.get("LOOKALIKE_HOME") or "~/.lookalike").expanduser().resolve()
    try:
        (home / "scratch").mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)
    except OSError as error:
        sys.exit(f"{home} cannot be Lookalike's home ({error.strerror}). Set LOOKALIKE_HOME to a folder that you own.")
    return home


def own_scratch(home: Path) -> Path:
    """A new scratch folder, which is deleted when this process exits."""
    lifetime = ExitStack()
    atexit.register(lifetime.close)
    try:
        return lifetime.enter_context(scratch_folder(home / "scratch" / secrets.token_hex(6)))
    except OSError as error:
        sys.exit(f"Nothing can be written under {home} ({error.strerror}).")


def secret_key(home: Path) -> str:
    """Django's SECRET_KEY, from a file in the home that is made on first use."""
    path = home / "secret_key"
    if not path.exists():
        # Linked into place whole, so that two first commands agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), end="", file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text()
