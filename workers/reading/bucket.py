"""Tables in S3. Credentials come from the environment, as for any AWS tool."""

from pathlib import Path, PurePosixPath

from workers.core.errors import BadInput
from workers.reading import limits

SCHEME = "s3://"


def download(address: str, folder: Path) -> Path:
    """Copy one object, or all under a prefix, into the folder."""
    import boto3
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, key = address.removeprefix(SCHEME).partition("/")
    prefix = f"{key.rstrip('/')}/".lstrip("/")
    found = {}
    size = 0
    try:
        client = boto3.client("s3")
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for entry in page.get("Contents", ()):
                name = entry["Key"]
                is_wanted = name == key or name.startswith(prefix)
                if name.endswith("/") or not is_wanted:
                    continue
                found[name] = PurePosixPath(name).name if name == key else name.removeprefix(prefix)
                size += entry["Size"]
                limits.UNIVERSE.check_bytes(address, size)
            if len(found) > limits.MAX_FILES_IN_ZIP:
                raise BadInput(f"{address} holds more than {limits.MAX_FILES_IN_ZIP:,} files.")
        if not found:
            raise BadInput(f"There is nothing at {address}.")
        for name, relative in found.items():
            path = (folder / relative).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise BadInput(f"{address} holds “{name}”, a path that leaves the folder.")
            path.parent.mkdir(parents=True, exist_ok=True)
            client.download_file(bucket, name, str(path))
    except (BotoCoreError, Boto3Error, ClientError) as error:
        raise BadInput(f"{address} cannot be read: {str(error).splitlines()[0]}") from None
    return folder
