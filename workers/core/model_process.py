"""A model that stays in memory in a process of its own, so that the pages' process loads no model library.

As `python -m workers.resident`, it makes an object from its first line of input, then answers each later line by
calling one of its methods. It ends when its input does.
"""

import gc
import json
import os
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import Any

from workers.core.errors import BadInput


def encode_request(function: str, arguments: dict[str, Any]) -> str:
    request = {"function": function, "arguments": arguments}
    return json.dumps(request, default=lambda path: {"$path": os.fspath(path)}) + "\n"


def decode_request(line: str) -> dict[str, Any]:
    return json.loads(line, object_hook=lambda o: Path(o["$path"]) if "$path" in o else o)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    request = decode_request(sys.stdin.readline())
    resident = pkgutil.resolve_name(request["function"])(**request["arguments"])
    resident.warm_up()
    gc.freeze()  # Or each full collection would walk every model library, in the middle of someone's request.
    print("{}", file=answers)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            answer = {"result": getattr(resident, method)(**arguments)}
        except BadInput as error:
            answer = {"bad_input": str(error)}
        except Exception:
            answer = {"crash": traceback.format_exc()}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
