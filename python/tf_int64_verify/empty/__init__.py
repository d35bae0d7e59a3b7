"""`--size empty`: each case with one of the sizes set to 0."""
