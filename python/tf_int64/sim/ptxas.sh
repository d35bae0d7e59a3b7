#!/bin/sh
# Stands in for ptxas. TensorFlow compiles some kernels as it runs; handing their PTX back in place
# of machine code keeps them translatable. It asks with `ptxas IN -o OUT FLAGS...`.
if [ "$1" = --version ]; then
  echo 'Cuda compilation tools, release 12.8, V12.8.93'
elif [ "$2" = -o ] && [ -f "$1" ]; then
  { cat "$1" && printf '\0'; } >"$3"
else # TensorFlow learns the newest PTX version from this complaint.
  echo "ptxas fatal   : Unsupported .version 99.99; current version is '8.7'" >&2
  exit 1
fi
