#!/bin/sh
# Reports a step of the build. pip hides a build's output, so it goes to the terminal if there is one.
{ printf '\rtf-int64: %s\033[K\n' "$1" >/dev/tty; } 2>/dev/null || echo "tf-int64: $1"
