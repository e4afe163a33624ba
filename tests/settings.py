import atexit
import os
import shutil
import tempfile

from tests.servers import new_installation

# As lookalike/cli.py does, since two test processes share the cores.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_THREAD_TIMEOUT="4")
os.environ.update(new_installation())
os.environ["LOOKALIKE_HOME"] = tempfile.mkdtemp(prefix="lookalike-tests-")
atexit.register(shutil.rmtree, os.environ["LOOKALIKE_HOME"], ignore_errors=True)

from lookalike.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = ["testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
