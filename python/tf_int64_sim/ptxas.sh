#!/bin/sh
# Stands in for ptxas. TensorFlow compiles some kernels as it runs; handing their PTX back in place
# of machine code keeps them translatable. It asks with `ptxas IN -o OUT FLAGS...`.
if [ "$1" = --version ]; then
  echo 'Cuda compilation tools, release 12.8, V12.8.93'
elif [ "$2" = -o ] && [ -f "$1" ]; then
  { cat "$1" && printf '\0'; } >"$3"
  # XLA's autotuner drops a candidate that spills. It would else run a dozen of Triton's matrix
  # products, each far slower here than cuBLAS's. With autotuning off, it would drop its only one.
  if grep -q 'mma\.sync' "$1" && ! printenv XLA_FLAGS | grep -q 'autotune_level=0'; then
    name=$(sed -n 's/.*\.entry \([^(]*\)(.*/\1/p' "$1" | head -1)
    echo "ptxas warning : Registers are spilled to local memory in function '$name'," \
      '4096 bytes spill stores, 4096 bytes spill loads' >&2
  fi
else # TensorFlow learns the newest PTX version from this complaint.
  echo "ptxas fatal   : Unsupported .version 99.99; current version is '8.7'" >&2
  exit 1
fi
