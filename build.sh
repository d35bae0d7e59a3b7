#!/usr/bin/env bash
# The one entry point. Its commands are in tools/commands.py, and `./build.sh --help` lists them.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-python3}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "build.sh: Python 3.10 or later is needed; set PYTHON to one" >&2
  exit 1
fi
# The checkout goes on this process's path alone, and not on that of a command that it runs.
exec "$python" -B -c 'import sys
sys.path[:] = [sys.argv[1], f"{sys.argv[1]}/python", *filter(None, sys.path)]
from tools import commands
sys.exit(commands.main(sys.argv[2:]))' "$root" "$@"
