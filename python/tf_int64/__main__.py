"""`python -m tf_int64` is the `tf-int64` command."""

import sys

from _tf_int64_main import cli

sys.exit(cli.main())
