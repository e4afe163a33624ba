"""PostgreSQL, Redis and S3 (SeaweedFS) of the tests' own, on loopback.

`python -m tests.servers COMMAND…` runs a command with all three, and tests then use them in place of what is embedded.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from glob import glob
from pathlib import Path

import psutil
import pytest

from tests.waiting import is_gone, wait_for

STACK = "TEST_STACK"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name, *elsewhere):
    if not (found := shutil.which(name) or next((path for pattern in elsewhere for path in glob(pattern)), None)):
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(f"{name} is not installed")
    return found


class Server:
    user = None

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="lookalike-server-"))
        self.command = self.prepare()
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(self.command, user=self.user, cwd=self.folder, stdout=log, stderr=log)
        wait_for(self.is_up, 60)

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(Exception):
            self.ask()
            return True

    def kill(self):
        if self.process.poll() is None:
            self.process.suspend()
            children = self.process.children(recursive=True)
            for process in (self.process, *children):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
            wait_for(lambda: all(map(is_gone, children)))


class Postgres(Server):
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    def prepare(self):
        initdb = program("initdb", "/usr/lib/postgresql/*/bin/initdb")
        if self.user:
            shutil.chown(self.folder, self.user)
        command = [initdb, "-D", "data", "-U", "shop", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        self.url = f"postgresql://shop@127.0.0.1:{self.port}"
        return [Path(initdb).with_name("postgres"), "-D", "data", "-p", str(self.port), "-k", "", "-h", "127.0.0.1"]

    def ask(self):
        sql(f"{self.url}/postgres", "SELECT 1")


class Redis(Server):
    def prepare(self):
        self.url = f"redis://127.0.0.1:{self.port}"
        return [program("redis-server"), "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]

    def ask(self):
        import redis

        redis.Redis.from_url(self.url).ping()


class S3(Server):
    def prepare(self):
        self.url = f"http://127.0.0.1:{self.port}"
        ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        ports += [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
        small = ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-s3.port.iceberg=0"]
        keys = [{"accessKey": "tests", "secretKey": "tests"}]
        account = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [account]}))
        where = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.port={self.port}", "-s3.config=s3.json"]
        return [
            program("weed", f"{Path(__file__).parent.parent}/.servers/bin/weed"),
            "server",
            "-s3",
            *where,
            *ports,
            *small,
        ]

    def ask(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        client = s3_client(self.url)
        with suppress(client.exceptions.BucketAlreadyExists, client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket="tests")
        client.put_object(Bucket="tests", Key="ready", Body=b"yes")


def s3_client(url):
    import boto3

    keys = {"aws_access_key_id": "tests", "aws_secret_access_key": "tests"}
    return boto3.client("s3", "us-east-1", endpoint_url=url, **keys)


def sql(url, statement):
    import psycopg2

    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def stack():
    with ExitStack() as servers:
        yield {kind.__name__.lower(): servers.enter_context(kind()) for kind in (Postgres, Redis, S3)}


def addresses(servers):
    return {name: server.url for name, server in servers.items()}


def new_installation(urls=None):
    """The settings for an empty database and storage: on these servers, on those of the test run, or embedded."""
    if not (urls := urls or json.loads(os.environ.get(STACK, "null"))):
        return {}
    sql(f"{urls['postgres']}/postgres", f"CREATE DATABASE {(name := f'site_{uuid.uuid4().hex}')}")
    return {
        "LOOKALIKE_DATABASE_URL": f"{urls['postgres']}/{name}",
        "LOOKALIKE_BROKER_URL": urls["redis"],
        "LOOKALIKE_STORAGE_URL": f"s3://tests/{name}",
        "AWS_ENDPOINT_URL": urls["s3"],
        "AWS_DEFAULT_REGION": "us-east-1",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "tests"),
    }


if __name__ == "__main__":
    try:
        with stack() as running:
            sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, STACK: json.dumps(addresses(running))}))
    except pytest.skip.Exception as missing:
        print(f"The tests on PostgreSQL, Redis and S3 were skipped: {missing}.")
