"""What the documented variables do, on their own and through the compose file."""

import json
import re
from string import Template

import pytest
import yaml

from tests.running import ROOT, Product

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())
WORKER = COMPOSE["services"]["builds"]
CLIENTS = """
import boto3, json
from django.core.files.storage import default_storage
clients = default_storage.connection.meta.client, boto3.client("s3")
keys = [client._get_credentials() for client in clients]
print(json.dumps([[one.meta.endpoint_url, key.secret_key, key.token] for one, key in zip(clients, keys)]))
"""
AWS = {"AWS_ACCESS_KEY_ID": "shop", "AWS_SECRET_ACCESS_KEY": "shop's", "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}


@pytest.mark.parametrize(("url", "port"), [("smtps://host", 465), ("smtps://host:2465", 2465), ("smtp://host", 587)])
def test_mail_goes_to_its_schemes_port(tmp_path, url, port):
    product = Product(tmp_path, LOOKALIKE_SMTP_URL=url)
    assert product.python("from django.conf import settings; print(settings.EMAIL_PORT)") == str(port)


def test_compose_passes_on_every_documented_variable():
    docs = "".join((ROOT / "docs/reference" / page).read_text() for page in ("running.md", "deployment.md"))
    for name in set(re.findall(r"\b(?:LOOKALIKE|AWS)_[A-Z0-9_]+", docs)) - {"LOOKALIKE_HOME"}:
        value = WORKER["environment"][name]
        assert value is None or value.startswith(f"${{{name}:"), name


def test_compose_keeps_the_weights_in_a_volume():
    weights = re.search(r"HF_HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    assert f"models:{weights}" in WORKER["volumes"]
    assert "models" in COMPOSE["volumes"]


def test_under_compose_sources_and_the_storage_have_their_own_servers(tmp_path):
    default = WORKER["environment"]["LOOKALIKE_STORAGE_URL"].partition(":-")[2].removesuffix("}")
    url = Template(default).substitute(S3_PASSWORD="a+b/c=")
    product = Product(tmp_path, installation={}, LOOKALIKE_STORAGE_URL=url, AWS_SESSION_TOKEN="session", **AWS)
    storage, sources = json.loads(product.python(CLIENTS))
    assert storage == ["http://s3:8333", "a+b/c=", None]
    assert sources == ["http://127.0.0.1:1", "shop's", "session"]


def test_a_plain_storage_address_takes_the_aws_variables(tmp_path):
    product = Product(tmp_path, installation={}, LOOKALIKE_STORAGE_URL="s3://bucket/prefix", **AWS)
    assert json.loads(product.python(CLIENTS)) == [["http://127.0.0.1:1", "shop's", None]] * 2
