"""Keep people's details out of logs, errors and tracebacks."""

import logging
import re
from typing import Any

EMAIL_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
INTERNATIONAL_PHONE = r"\+\d(?:[ ().-]{0,2}\d){6,}"
NATIONAL_PHONE = r"(?<![\w.,])\(?\d{3,5}\)?[ .-]?\d{3,4}[ .-]?\d{3,6}(?!\w)"
PHONE = re.compile(f"{INTERNATIONAL_PHONE}|{NATIONAL_PHONE}")
# A traceback's heading, or the line that names a frame's file and function.
TRACEBACK_LINE = re.compile(r'[ |]*File "[^"]*", line \d+(, in \S+)?$|Traceback \(most recent call last\):$')
# An exception's class, and for an OSError the operating system's description.
EXCEPTION = re.compile(r"[a-zA-Z_.]*(Error|Exception|Interrupt|Unreachable|DoesNotExist)\b(: \[Errno \d+\] [\w /]+)?")


def without_contacts(text: str) -> str:
    """The text with placeholders for e-mail addresses and phone numbers."""
    text = EMAIL_ADDRESS.sub("[e-mail]", text)
    return PHONE.sub("[phone]", text)


def frames_only(output: str) -> str:
    """A traceback cut down to its frames and exception classes. Messages are dropped, as they may quote any cell."""
    kept = []
    for line in output.splitlines():
        match = TRACEBACK_LINE.match(line) or EXCEPTION.match(line)
        if match:
            kept.append(match[0])
    return "\n".join(kept)


class Formatter(logging.Formatter):
    """A log formatter that redacts both messages and tracebacks."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = without_contacts(record.message)
        return super().formatMessage(record)

    def formatException(self, exception: Any) -> str:
        return frames_only(super().formatException(exception))
