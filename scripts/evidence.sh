# ./build.sh evidence: builds what each of its commands needs, and hands over to evidence/.

run_evidence() {
  PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} TF_INT64_DISABLE=1 "$python" -B -P -m evidence "$@"
}

# Prints the path of our kernels' library, with smaller tiles for -1 and larger ones for 1.
kernels_with_tiles() (
  build_kernels "$1"
  echo "$build/site/tf_int64/libtf_int64_kernels.so"
)

# Prints the path of a Python that has TensorFlow 2.14.1 and the sample of the patched kernels.
python_with_patches() (
  python=$(python_for_patches)
  install_overlay --sample >&2
  echo "$venv/bin/python"
)

evidence() {
  local built=() smaller larger patched
  check_python
  shopt -s inherit_errexit
  if [[ " $* " =~ \ (-h|--help)\  ]]; then
    : # The options are read before anything is imported.
  elif [[ ${1:-} == pack ]]; then
    set_up
    if [[ " $* " != *" --no-patched "* ]]; then
      patched=$(python_with_patches)
      built+=(--patched-python "$patched")
    fi
    python=python
    if [[ " $* " != *" --no-tiles "* ]]; then
      smaller=$(kernels_with_tiles -1)
      larger=$(kernels_with_tiles 1)
      built+=(--tiles "$smaller" "$larger")
    fi
  elif [[ ${1:-} == run ]]; then
    build_kernels
  else
    export PYTHONPATH=$root/python${PYTHONPATH:+:$PYTHONPATH}
  fi
  run_evidence "$@" "${built[@]}"
}
