# shellcheck shell=bash
# Installs conda-forge environments without root. Sourced by ./run and .ci/run.

TACTUS_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
TACTUS_CACHE=${TACTUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tactus}
RATTLER_VERSION=0.30.0

die() {
  echo "error: $*" >&2
  exit 1
}

package_specs() {
  sed -n '/^dependencies:/,$ { /- pip:$/d; s/^  - *//p }' "$1"
}

# The entries under "- pip:".
wheel_specs() {
  sed -n 's/^    *- *//p' "$1"
}

install_with_rattler() {
  local rattler=$TACTUS_CACHE/rattler-$RATTLER_VERSION pip=(python3 -m pip)
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
    die "installing the dependencies needs micromamba, mamba, conda or Python 3.10+ on PATH"
  if [[ ! -e $rattler/.complete ]]; then
    if ! "${pip[@]}" --version >/dev/null 2>&1; then
      python3 -m venv "$TACTUS_CACHE/pip" || die "python3 has neither pip nor venv; install either"
      pip=("$TACTUS_CACHE/pip/bin/pip")
    fi
    "${pip[@]}" install --quiet --upgrade --target "$rattler" "py-rattler==$RATTLER_VERSION" || return
    touch "$rattler/.complete"
  fi
  PYTHONPATH=$rattler python3 "$TACTUS_ROOT/scripts/install_packages.py" "$TACTUS_CACHE/packages" "$@"
}

install_packages() {
  local prefix=$1 tool
  shift
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
      return
    fi
  done
  install_with_rattler "$prefix" "$@"
}

install_wheels() {
  local prefix=$1
  shift
  (($# == 0)) || "$prefix/bin/python" -m pip install "$@"
}

# Prints the prefix of the environment that a file describes, installing it on first use. The
# prefix is named by the package list, so checkouts with different pins do not disturb each other.
environment() {
  local file=$1 specs wheels prefix
  mapfile -t specs < <(package_specs "$file")
  mapfile -t wheels < <(wheel_specs "$file")
  prefix=$(printf '%s\n' "${specs[@]}" "${wheels[@]}" | sha256sum | cut -c1-12)
  prefix=$TACTUS_CACHE/$(basename "$file" .yml)-$prefix
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$TACTUS_CACHE" || die "cannot create $TACTUS_CACHE; set TACTUS_CACHE to another folder"
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit
      echo "Installing $(basename "$file") into $prefix"
      rm -rf "$prefix"
      { install_packages "$prefix" "${specs[@]}" && install_wheels "$prefix" "${wheels[@]}"; } \
        >"$prefix.log" 2>&1 && touch "$prefix/.complete"
    ) 9>"$prefix.lock" >&2 || die "could not install $file: $(tail -n 40 "$prefix.log")"
  fi
  echo "$prefix"
}

# How many compilers to run. A file that includes LibTorch takes up to 2 GB.
job_count() {
  awk -v cores="$(nproc)" '/MemAvailable/ { n = int($2 / 2e6); print (n < 1 ? 1 : n < cores ? n : cores) }' /proc/meminfo
}
