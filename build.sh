#!/usr/bin/env bash
# The one entry point. Everything that it installs or builds goes into the cache, not the checkout.
set -euo pipefail

usage() {
  cat <<'EOF'
usage: ./build.sh COMMAND [ARGUMENTS...]

  demo [OPTIONS]     train and check one GAN step above 2^31 elements (tf-int64 demo)
  sim -- COMMAND     run a command on a simulated A100, with the package installed (tf-int64 sim)
  test [ARGUMENTS]   lint, then run all tests; with arguments, run just pytest with them
  lint               ruff, mypy and clang-format
  ops [--no-run]     make the runs that docs/ops.jsonl lacks, then write docs/ops.md from it
  conformance [OPTIONS] [FILE...]
                     run TensorFlow's own kernel tests with the package, at lowered thresholds
  kernels [OPTIONS]  check our CUDA kernels above 2^32, without TensorFlow or a network
  bench [PART...]    time and count, and write a table and a plot; the part `kernels` alone
                     needs neither TensorFlow nor a network
  evidence pack|run|report [OPTIONS]
                     pack a bundle without a GPU, run it on one without TensorFlow or a network,
                     and write the results into docs/gpu.md
  wheel [--tensorflow 2.22|2.21|2.20|2.14] [--no-overlay] [--out DIR]
                     build our wheel into dist/; for 2.14.1 it holds the patched kernels
  releases [X.Y...] [-- ARGUMENTS]
                     build, install and test the wheel for each release, or for these;
                     with arguments, run just pytest with them
  image [--target current|overlay|source] [--base IMAGE] [--tag TAG] [--test] [-- OPTIONS]
                     build the container image; OPTIONS go to docker or buildah

The patch series:
  patches COMMAND    import, export, check or audit it
  overlay [--sample] [ARGUMENTS]
                     apply and compile all of it, or a sample, and test it on stock 2.14.1;
                     with arguments, run just pytest with them
  tensorflow [OPTIONS]
                     build the patched TensorFlow with Bazel

PYTHON names the interpreter to use (default: python3).
EOF
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tf-int64
python=${PYTHON:-python3}

fail() {
  echo "build.sh: $*" >&2
  exit 1
}

digest() { sha256sum | cut -c1-12; }

# The value of the option that "$@" starts with.
value_of() {
  [[ -n ${2:-} ]] || fail "$1 needs a value"
  printf '%s' "$2"
}

# Runs one of the modules in patches/, from any folder.
run_module() { PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} "$1" -B -P -m "patches.$2" "${@:3}"; }

# Runs pip, and shows only its downloads, its steps and the build's. If it fails, shows the rest too.
pip_with_progress() {
  local log steps='^ *(tf-int64: |Downloading .*[0-9] MB\)|Installing collected|Building wheel for)'
  log=$(mktemp)
  if ! python -u -m pip "$1" --verbose --disable-pip-version-check "${@:2}" 2>&1 | tee "$log" |
    sed -unE "/$steps/{s/^ *//; s/^(.{96}).{4,}/\1.../; s/^/  /p}" >&2; then
    tail -n 60 "$log" >&2
    fail "pip failed; all of its output is in $log"
  fi
  rm "$log"
}

pip_install() { pip_with_progress install "$@"; }

source "$root/scripts/wheel.sh"
source "$root/scripts/releases.sh"
source "$root/scripts/overlay.sh"
source "$root/scripts/image.sh"
source "$root/scripts/test.sh"
source "$root/scripts/evidence.sh"

check_python() {
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Python 3.11 or later is needed; set PYTHON to one"
}

check_tools() {
  local compiler
  read -r compiler _ <<<"${CXX:-}"
  [[ -n $compiler ]] || unset CXX # CMake would take a blank one for a program's name.
  command -v "${compiler:-c++}" >/dev/null || fail "a C++ compiler is needed (Debian: apt install g++)"
  check_python
  "$python" -c 'import os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    fail "Python's headers are needed (Debian: apt install python3-dev)"
  # CMake's build folders are tied to one checkout and one interpreter.
  interpreter=$("$python" -c 'import sys; print(sys.base_prefix, sys.version)' | digest)
  build=$cache/build-$(echo "$root $interpreter" | digest)
}

# Those of the project in the folder $1, and any further arguments.
install_build_requirements() {
  local requirements
  mapfile -t requirements < <(python -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' <"$1/pyproject.toml")
  pip_install cmake ninja "pip>=23.1" "${requirements[@]}" "${@:2}"
}

# Installs the checkout into a virtual environment, unless it is there already.
install() {
  local sources
  [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
  sources=$(cd "$root" && find pyproject.toml CMakeLists.txt python tf_int64_ops -type f \
    ! -name '*.pyc' -print0 | sort -z | xargs -0 sha256sum | digest)${TF_INT64_WERROR:-}
  [[ $(cat "$venv/installed" 2>/dev/null) == "$sources"* ]] && return
  echo "Setting up tf-int64 in $venv. The first time, that downloads TensorFlow." >&2
  rm -f "$venv/installed"
  if nvidia-smi >/dev/null 2>&1; then
    install_build_requirements "$root" "tensorflow[and-cuda]"
  else
    install_build_requirements "$root"
  fi
  pip_install --no-build-isolation -Cbuild-dir="$build/wheel" "${root}[sim,keras2,dev]"
  echo "$sources" >"$venv/installed"
}

set_up() {
  check_tools
  venv=$cache/venv-$interpreter
  python=$(command -v "$python")
  export PATH=$venv/bin:$PATH
  mkdir -p "$cache"
  { flock 9; install; } 9>"$venv.lock" # Two at once would break each other's build.
}

lint() {
  ruff check --no-cache .
  ruff format --no-cache --check .
  mypy --cache-dir "$build/mypy"
  find patches python tf_int64_ops -regex '.*\.\(cc\|h\|cu\|cuh\)' -print0 |
    xargs -0 clang-format --dry-run --Werror
}

# Uses only what is installed: CMake, NVRTC, NumPy, and pybind11's headers or PyTorch's copy of them.
# $1 may be -1 or 1, for smaller or larger tiles.
build_kernels() {
  check_tools
  command -v cmake >/dev/null || fail "cmake is needed"
  build=$build/kernels${1:-}
  mkdir -p "$build"
  exec 9>"$build.lock" && flock 9 # Held to the end: another run would replace the files in use.
  cmake -S "$root" -B "$build" -DTF_INT64_KERNELS_ONLY=ON -DCMAKE_BUILD_TYPE=Release \
    -DTF_INT64_TILE_STEP="${1:-0}" \
    -DPython_EXECUTABLE="$("$python" -c 'import sys; print(sys.executable)')" >/dev/null
  cmake --build "$build" --parallel "$(nproc)" >&2
  rm -rf "$build/site"
  cp -r "$root/python" "$build/site"
  cmake --install "$build" --prefix "$build/site" >/dev/null
  export PYTHONPATH=$build/site${PYTHONPATH:+:$PYTHONPATH}
}

kernels() {
  build_kernels
  [[ " $* " == *" --size"* ]] || set -- --size 2^32 "$@"
  TF_INT64_DISABLE=1 "$python" -P -m tf_int64 verify --kernels "$@"
}

# The parts come first, and the options after them.
bench() {
  if [[ ${1:-} == kernels && ${2:--} == -* ]]; then build_kernels; else set_up && python=python; fi
  PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} TF_INT64_DISABLE=1 TF_CPP_MIN_LOG_LEVEL=2 \
    "$python" -B -P -m benchmarks "$@"
}

command=${1:-}
shift || true
case $command in
  demo)
    set_up
    tf-int64 demo "$@"
    ;;
  sim)
    set_up
    exec tf-int64 sim "$@"
    ;;
  test) run_tests "$@" ;;
  lint)
    set_up
    cd "$root"
    lint
    ;;
  ops)
    set_up
    TF_INT64_DISABLE=1 TF_CPP_MIN_LOG_LEVEL=2 \
      python -P -m tf_int64.verify.table "$root/docs/ops.jsonl" "$root/docs/ops.md" "$@"
    ;;
  conformance)
    set_up
    PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} TF_INT64_DISABLE=1 \
      exec python -B -P -m conformance "$@"
    ;;
  kernels | bench | evidence | wheel | releases | overlay | image) "$command" "$@" ;;
  patches)
    check_python
    run_module "$python" tools "$@"
    ;;
  tensorflow)
    check_python
    run_module "$python" tools tensorflow "$@"
    ;;
  -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
