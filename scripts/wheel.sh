# ./build.sh wheel: builds our wheel for one release of TensorFlow.

patches_release=2.14.1
# That wheel lacks cuDNN's headers, which the overlay and the simulator are compiled with.
cudnn_for_patches=nvidia-cudnn-cu11==8.7.0.84

# Prints a Python expression over the names in _release.py, with the other arguments as `given`.
about_releases() {
  "$python" -c 'import runpy, sys
print(eval(sys.argv[2], runpy.run_path(sys.argv[1]) | {"given": sys.argv[3:]}))' \
    "$root/python/tf_int64/_release.py" "$@"
}

# The release that $1, such as 2.21, stands for.
resolve_release() {
  local found
  found=$(about_releases 'next((x for x in SUPPORTED if given[0] in (x, x[:4])), "")' "$1")
  [[ -n $found ]] || fail "TensorFlow is one of $(about_releases '", ".join(SUPPORTED)'), not '$1'"
  echo "$found"
}

# Puts the environment for release $1 first on PATH. The lock is held to the end: two at once would
# break each other's build.
enter_environment() {
  check_tools
  venv=$cache/venv-$1-$interpreter
  build=$build/$1
  mkdir -p "$build"
  exec 9>"$venv.lock" && flock 9
  [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
  python=$(command -v "$python")
  export PATH=$venv/bin:$PATH
}

# The environment with that release and the overlay's toolchain.
set_up_for_patches() {
  local requirements=$root/patches/overlay/requirements.txt
  "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 12))' ||
    fail "TensorFlow $patches_release needs Python 3.11; set PYTHON to it"
  enter_environment "$patches_release"
  cmp -s "$requirements" "$venv/installed" && return
  echo "Installing TensorFlow $patches_release in $venv." >&2
  pip_install -r "$requirements"
  pip_install --no-deps "$cudnn_for_patches"
  cp "$requirements" "$venv/installed"
}

# Copies what a wheel is built from into $build/source, for release $1. Such a wheel differs from
# the one that pyproject.toml describes only in its version, its pins and the sed options that follow.
copy_sources() {
  local copy=$build/source release=$1 usual
  shift
  usual=$(resolve_release 2.22)
  [[ $release == "$usual" ]] || set -- -e "s/^(version = \".*)\"/\1+tf$release\"/" "$@"
  rm -rf "$copy" && mkdir "$copy"
  cp -a "$root"/{CMakeLists.txt,LICENSE,NOTICE,README.md,python,tf_int64_ops} "$copy"
  sed -E -e "s/(tensorflow(\[and-cuda\])?)==$usual/\1==$release/" "$@" \
    "$root/pyproject.toml" >"$copy/pyproject.toml"
}

# Builds $build/source into the folder $1. Further arguments go to pip.
build_sources() {
  pip_with_progress wheel --no-deps --no-build-isolation -Cbuild-dir="$build/wheel" \
    --wheel-dir "$@" "$build/source"
}

# Builds the wheel for the patches' release into the folder $1, with the overlay $2 if there is one.
wheel_for_patches() {
  local cuda
  # The libraries of tensorflow[and-cuda], which can't be installed on Python 3.11 for its TensorRT.
  cuda=$(sed -nE 's/^Requires-Dist: (nvidia-\S+) \((.*)\).*and-cuda.*/"\1\2"/p' \
    "$venv"/lib/*/site-packages/tensorflow-*.dist-info/METADATA | paste -sd,)
  copy_sources "$patches_release" \
    -e "s/^dependencies = .*/dependencies = [\"tensorflow==$patches_release\", \"numpy<2\"]/" \
    -e "s/^cuda = .*/cuda = [$cuda]/" -e 's/^keras2 = .*/keras2 = []/' \
    -e "s/^sim = \[/&\"$cudnn_for_patches\", /"
  # The overlay is compiled from TensorFlow's source and the libraries whose headers it uses.
  [[ -z $2 ]] ||
    cat "$venv"/lib/*/site-packages/tensorflow/THIRD_PARTY_NOTICES.txt >>"$build/source/NOTICE"
  build_sources "$1" -Ccmake.define.TF_INT64_OVERLAY="$2"
}

# Builds the wheel for release $2 of the hook into the folder $1.
wheel_for_hook() {
  enter_environment "$2"
  copy_sources "$2" -e "s/tf-keras==[0-9.]+/tf-keras==$(about_releases 'OF_HOOK[given[0]]' "$2")/"
  install_build_requirements "$build/source"
  build_sources "$1"
}

# Checks that the wheel $1 needs no library but the system's and TensorFlow's, and writes it into
# the folder $2 with the manylinux tag that this host's libraries allow. CUDA's are opened by name.
audit() {
  pip_install auditwheel patchelf
  auditwheel repair --exclude 'libtensorflow_*' --exclude '_pywrap_*' --wheel-dir "$2" "$1" \
    2>"$build/audit.log" || fail "auditwheel rejects the wheel: $(tail -3 "$build/audit.log")"
  ! python -m zipfile -l "$2"/*.whl | grep '\.libs/.' || fail "auditwheel added these libraries"
}

wheel() {
  local release=2.22 out=$root/dist with_overlay=1 library='' made
  while (($#)); do
    case $1 in
      --tensorflow) release=$(value_of "$@") && shift ;;
      --out) out=$(value_of "$@") && shift ;;
      --no-overlay) with_overlay=0 ;;
      *) fail "wheel has no option $1; see ./build.sh --help" ;;
    esac || exit
    shift
  done
  check_python
  release=$(resolve_release "$release")
  mkdir -p -- "$out"
  made=$(mktemp -d)
  # shellcheck disable=SC2064
  trap "rm -rf $(printf %q "$made")" EXIT
  if [[ $release == "$patches_release" ]]; then
    set_up_for_patches
    if ((with_overlay)); then
      library=$build/liboverlay.so
      run_module python overlay build --out "$library"
    fi
    wheel_for_patches "$made" "$library"
  else
    wheel_for_hook "$made" "$release"
  fi
  audit "$made"/*.whl "$made/audited"
  made=("$made"/audited/*.whl)
  mv -- "${made[0]}" "$out"
  echo "Built $out/${made[0]##*/}"
}
