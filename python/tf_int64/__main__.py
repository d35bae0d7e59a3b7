"""`python -m tf_int64` is the `tf-int64` command."""

import sys

from . import _cli

sys.exit(_cli.main())
