"""`python -m hacasdm_runtime` is the `hacasdm` command."""

import sys

from hacasdm_runtime.cli import main

if __name__ == "__main__":
    sys.exit(main())
