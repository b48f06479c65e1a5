"""The process that `background.serve` starts. Its first line of output is its address or error."""

import json
import os
import sys
from pathlib import Path

from teamflow.errors import TeamflowError
from teamflow.store.runs.layout import Store
from teamflow.web.server import listen


def _announce(address: str) -> None:
    print(json.dumps({"address": address}), flush=True)


def _main(store: str, port: str, cwd: str) -> None:
    os.chdir(cwd)  # The commands that the page offers are to be typed there.
    try:
        listen(Store(Path(store)), int(port), _announce)
    except TeamflowError as error:
        print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
