"""Download one file of a Python package from the index that pip is set to use.

`pip download` would run the setup script of a source package, and would choose a wheel by this
machine. The build wants only the C++ files inside, and checks the hash itself.
"""

from __future__ import annotations

import html
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from pip._internal.commands import create_command


def download(name: str) -> bytes:
    # pip's session brings the user's proxy, certificates and credentials.
    command: Any = create_command("download")
    options, _ = command.parse_args([])
    session = command._build_session(options)
    project = name.split("-")[0].replace("_", "-")
    listing = f"{options.index_url.rstrip('/')}/{project}/"
    page = session.get(listing, headers={"Accept": "text/html"})
    page.raise_for_status()
    link = re.search(rf"""href=["']([^"']*{re.escape(name)}(\?[^"'#]*)?)["'#]""", page.text)
    if link is None:
        raise OSError("the index does not list it")
    answer = session.get(urljoin(page.url, html.unescape(link[1])))
    answer.raise_for_status()
    return bytes(answer.content)


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_bytes(download(sys.argv[1]))
    except OSError as error:
        sys.exit(str(error))
