# ./build.sh wheel: builds our wheel for one release of TensorFlow.

patches_release=2.14.1

# Puts an environment with that release and the overlay's toolchain first on PATH.
set_up_for_patches() {
  local requirements=$root/patches/overlay/requirements.txt
  check_tools
  "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 12))' ||
    fail "TensorFlow $patches_release needs Python 3.11; set PYTHON to it"
  venv=$cache/venv-$patches_release-$interpreter
  build=$build/$patches_release
  mkdir -p "$build"
  exec 9>"$venv.lock" && flock 9 # Held to the end: two at once would break each other's build.
  [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
  export PATH=$venv/bin:$PATH
  cmp -s "$requirements" "$venv/installed" && return
  echo "Installing TensorFlow $patches_release in $venv." >&2
  pip_install -r "$requirements"
  pip_install --no-deps nvidia-cudnn-cu11==8.7.0.84 # For its headers.
  cp "$requirements" "$venv/installed"
}

# Builds the wheel for that release into the folder $1, with the overlay $2 if there is one.
wheel_for_patches() {
  local copy=$build/source cuda
  # The libraries of tensorflow[and-cuda], which can't be installed on Python 3.11 for its TensorRT.
  cuda=$(sed -nE 's/^Requires-Dist: (nvidia-\S+) \((.*)\).*and-cuda.*/"\1\2"/p' \
    "$venv"/lib/*/site-packages/tensorflow-*.dist-info/METADATA | paste -sd,)
  rm -rf "$copy" && mkdir "$copy"
  cp -a "$root"/{CMakeLists.txt,LICENSE,README.md,python,tf_int64_ops} "$copy"
  # Such a wheel differs from the one that pyproject.toml describes only in these lines.
  sed -E -e "s/^(version = \".*)\"/\1+tf$patches_release\"/" \
    -e "s/^dependencies = .*/dependencies = [\"tensorflow==$patches_release\", \"numpy<2\"]/" \
    -e "s/^cuda = .*/cuda = [$cuda]/" \
    -e 's/^keras2 = .*/keras2 = []/' "$root/pyproject.toml" >"$copy/pyproject.toml"
  # The overlay is compiled from TensorFlow's source and the libraries whose headers it uses.
  [[ -z $2 ]] || cp "$venv"/lib/*/site-packages/tensorflow/THIRD_PARTY_NOTICES.txt "$copy/NOTICE"
  python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    -Cbuild-dir="$build/wheel" -Ccmake.define.TF_INT64_OVERLAY="$2" --wheel-dir "$1" "$copy"
}

wheel() {
  local current release out=$root/dist with_overlay=1 library='' made
  current=$(sed -nE 's/^dependencies = .*tensorflow==([0-9.]+).*/\1/p' "$root/pyproject.toml")
  release=$current
  while (($#)); do
    case $1 in
      --tensorflow) release=$(value_of "$@") && shift ;;
      --out) out=$(value_of "$@") && shift ;;
      --no-overlay) with_overlay=0 ;;
      *) fail "wheel has no option $1; see ./build.sh --help" ;;
    esac || exit
    shift
  done
  [[ $release == "$current" || $release == "$patches_release" ]] ||
    fail "--tensorflow is $current or $patches_release, not '$release'"
  mkdir -p -- "$out"
  made=$(mktemp -d)
  # shellcheck disable=SC2064
  trap "rm -rf $(printf %q "$made")" EXIT
  if [[ $release == "$current" ]]; then
    check_tools
    "$python" -m venv "$made/venv"
    "$made/venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps -w "$made" "$root"
  else
    set_up_for_patches
    if ((with_overlay)); then
      library=$build/liboverlay.so
      run_module python overlay build --out "$library"
    fi
    wheel_for_patches "$made" "$library"
  fi
  made=("$made"/*.whl)
  mv -- "${made[0]}" "$out"
  echo "Built $out/${made[0]##*/}"
}
