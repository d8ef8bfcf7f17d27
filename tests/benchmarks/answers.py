"""What the benchmarks that drive the command line share."""

import json
import subprocess
import sys
from itertools import chain


def hacasdm(*words):
    """A command's `--json` answer. A flight that fails exits 1, and still answers."""
    command = [sys.executable, "-m", "hacasdm_runtime", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def print_markdown(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
