"""Prints the subject, the envelope's recipients and the date of each mail in a folder."""

import email
import email.policy
import json
import sys
from pathlib import Path


def read(path: Path) -> list[str]:
    mail = email.message_from_bytes(path.read_bytes(), policy=email.policy.strict)
    kinds = [part.get_content_type() for part in mail.iter_parts()]
    if kinds != ["text/plain", "text/html"] or "Bcc" in mail:
        sys.exit(f"{path} has the parts {kinds} and the headers {mail.keys()}")
    return [mail["Subject"], mail["X-RcptTo"], mail["Date"].datetime.isoformat()]


print(json.dumps([read(path) for path in Path(sys.argv[1]).iterdir()]))
