# ./build.sh test: lint and all tests but the long ones.

# Names all that is missing at once, before anything slow starts.
check_test_tools() {
  local -A packages=([git]=git [patch]=patch [tar]=tar [xz]=xz-utils)
  local program missing=()
  for program in "${!packages[@]}"; do
    command -v "$program" >/dev/null || missing+=("${packages[$program]}")
  done
  run_module "$python" overlay clang &>/dev/null || missing+=(clang-16)
  ((${#missing[@]} == 0)) ||
    fail "the tests need ${missing[*]}. On Debian or Ubuntu: sudo apt install ${missing[*]}"
}

# Prints the path of a Python that TensorFlow 2.14.1 has a wheel for.
python_for_patches() {
  if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then
    echo "$python"
  else
    python "$root/scripts/conda_package.py" "$cache/python-3.11" python=3.11 || return
    echo "$cache/python-3.11/bin/python"
  fi
}

stage() { printf '\n== %d:%02d  %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$1"; }

# These tests need up to 10 GiB each, so nothing runs beside them.
largest_tests=(tests/real_size/test_{cases,own_counts,reported}.py)

# Work that needs little memory. It fills the core that most other tests leave idle.
build_and_test_patches() {
  (python=python; build_kernels) # For the tests of `./build.sh kernels`, with their interpreter.
  pytest -q -p no:cacheprovider --confcutdir=tests/patches tests/patches
  python=$1
  install_overlay --sample
  test_sample_at_small_sizes
}

run_tests() {
  local old_python log patches status=0
  export TF_INT64_WERROR=1
  check_tools
  if (($# == 0)); then
    check_test_tools
    # One download is unpacked while the other arrives. A failure shows when it is needed.
    (set_up_for_patches) &>/dev/null </dev/null &
  fi
  set_up
  cd "$root"
  (($#)) && exec pytest "$@"
  old_python=$(python_for_patches)

  stage "Lint"
  tf-int64 sim -- true & # Compiles the simulator, with warnings as errors.
  lint
  wait $!

  log=$build/patches.log
  mkdir -p "$build"
  set -m # A group of its own, so that all of it can be stopped.
  build_and_test_patches "$old_python" &>"$log" </dev/null &
  patches=$!
  set +m
  # shellcheck disable=SC2064
  trap "kill -- -$patches 2>/dev/null" EXIT
  stage "Real sizes, and in the background the patch series"
  TF_INT64_TEST_SHARE=7 pytest -v -rs tests/real_size "${largest_tests[@]/#/--ignore=}"
  stage "Small sizes"
  pytest -q --numprocesses=2 --dist=loadfile tests/small
  stage "The patch series"
  wait "$patches" || status=$?
  trap - EXIT
  cat "$log"
  ((status == 0)) || fail "the checks of the patch series failed"

  stage "The patched kernels at real sizes"
  (
    python=$old_python
    set_up_for_patches
    test_sample_at_real_sizes
  )
  stage "The largest sizes"
  pytest -v -rs "${largest_tests[@]}"
  stage "All passed"
}
