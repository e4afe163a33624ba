"""The product as people run it: in processes of its own, with a home of its own."""

import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Product:
    def __init__(self, folder, command=(sys.executable, ROOT / "manage.py"), **environment):
        self.folder, self.home, self.command = folder, folder / "home", command
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("LOOKALIKE_", "DJANGO_", "PYTHONPATH"))}
        self.environment = {**inherited, "LOOKALIKE_HOME": str(self.home), **environment}
        self.server = None

    def __call__(self, *arguments, check=True):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self.log = f"http://127.0.0.1:{port}", self.folder / f"run-{port}.log"
        with self.log.open("w") as log:
            command = [*self.command, "run", "--port", str(port)]
            self.server = psutil.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        wait_for(lambda: len(self.server.children()) == 2 or self.server.poll() is not None)
        assert self.server.poll() is None, self.log.read_text()
        if shown := re.search(r"password (\S+)", self.log.read_text()):
            self.password = shown[1]

    def stop(self, how=signal.SIGINT):
        """Returns once everything that the server started has ended too."""
        if self.server and self.server.poll() is None:
            started = self.server.children(recursive=True)
            self.server.send_signal(how)
            self.server.wait(30)
            wait_for(lambda: all(map(is_gone, started)), 30)

    def query(self, sql):
        with closing(sqlite3.connect(self.home / "lookalike.sqlite3", timeout=30)) as database:
            return database.execute(sql).fetchall()
