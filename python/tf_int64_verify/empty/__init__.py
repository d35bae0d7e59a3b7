"""`--size empty`: each case, and calls of ops that have none, with one of the sizes set to 0."""
