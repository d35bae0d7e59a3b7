"""The command line behind `./build.sh patches` and `./build.sh tensorflow`."""

import argparse
import sys
from pathlib import Path

from . import PATCHES, ToolError, audit


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh patches")
    command = parser.add_subparsers(required=True).add_parser("audit")
    command.add_argument("tree", type=Path)
    command.add_argument("substrings", nargs="*", help="audit only paths that contain one of these")
    command.add_argument("--all", action="store_true", help="list the explained sites too")
    options = parser.parse_args()
    try:
        return int(not audit.run(options.tree, options.substrings, PATCHES / "notes", options.all))
    except ToolError as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
