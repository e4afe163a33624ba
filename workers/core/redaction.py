"""Keep people's details out of logs, errors and tracebacks."""

import logging
import re
from typing import Any

ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
PHONE = re.compile(r"\+\d(?:[ ().-]{0,2}\d){6,}|(?<![\w.,])\(?\d{3,5}\)?[ .-]?\d{3,4}[ .-]?\d{3,6}(?!\w)")
FRAME = re.compile(r'[ |]*File "[^"]*", line \d+(, in \S+)?$|Traceback \(most recent call last\):$')
# An exception's class, and the system's own words for an OSError.
EXCEPTION = re.compile(r"[a-zA-Z_.]*(Error|Exception|Interrupt|Unreachable|DoesNotExist)\b(: \[Errno \d+\] [\w /]+)?")


def without_contacts(text: str) -> str:
    return PHONE.sub("[phone]", ADDRESS.sub("[e-mail]", text))


def frames_only(output: str) -> str:
    """Where it failed, and with which exception. A message may quote any cell, so none is kept."""
    found = (FRAME.match(line) or EXCEPTION.match(line) for line in output.splitlines())
    return "\n".join(match[0] for match in found if match)


class Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = without_contacts(record.message)
        return super().formatMessage(record)

    def formatException(self, exception: Any) -> str:
        return frames_only(super().formatException(exception))
