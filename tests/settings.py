import atexit
import os
import shutil
import tempfile

os.environ["LOOKALIKE_HOME"] = tempfile.mkdtemp(prefix="lookalike-tests-")
atexit.register(shutil.rmtree, os.environ["LOOKALIKE_HOME"], ignore_errors=True)

from lookalike.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = ["testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
