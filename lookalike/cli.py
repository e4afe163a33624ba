"""`lookalike` once installed, `manage.py` in a checkout."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

USAGE = """\
usage: lookalike COMMAND [--help]

  run                  Start the site and its workers
  load NAME DIR        Load a folder or zip of tables as a universe
  build NAME           Make its user vectors
  expand NAME SEED     Write the people most like a seed
  backtest NAME SEED   Compare methods on a hidden part of a seed
  predict NAME         Write the people most likely to act soon
  recommend NAME FILE  Write the best items for each user
  train NAME           Train a click ranker
  rank NAME FILE       Score candidates with it
  optout NAME FILE     Keep people out of every export
  forget NAME PERSON   Erase a person for good
  backup DIR           Write everything to a folder
  restore DIR          Put a backup in place
  worker               Start one more worker
  token ACCOUNT        Print a new API token
  changepassword NAME  Set an account's password

Everything is kept under LOOKALIKE_HOME (default ~/.lookalike).
"""


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(USAGE, end="")
        return
    os.umask(0o077)
    gc.disable()  # Or a fifth of the time that imports take goes on looking for garbage, of which they make none.
    atexit.register(gc.freeze)  # Nor need it be looked for on the way out.
    # Threads that spin while they wait make two jobs at once many times slower than one after the other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ["DJANGO_SETTINGS_MODULE"] = "lookalike.settings"
    import django
    from django.conf import settings
    from django.core.management import execute_from_command_line
    from django.db import InterfaceError, OperationalError

    from lookalike.schema import ensure_schema

    django.setup()
    tempfile.tempdir = str(settings.SCRATCH)  # Where `forget` can find what a killed process has left.
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    try:
        if sys.argv[1] not in ("makemigrations", "migrate"):
            ensure_schema()
        execute_from_command_line(["lookalike", *sys.argv[1:]])
    except (OperationalError, InterfaceError) as error:
        if shutil.disk_usage(settings.HOME).free < 2**20:  # SQLite calls that an I/O error.
            sys.exit(f"The disk under {settings.HOME} is full. Make room, and try again.")
        sys.exit(f"The database cannot be used: {' '.join(str(error).split())}")
