# shellcheck shell=bash
# Sourced by the checks of this folder, which then work in an empty one that is deleted afterwards.
set -euo pipefail
# shellcheck source=scripts/environments.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/environments.sh"
root=$TACTUS_ROOT
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TACTUS_CUDA=0

quietly() {
  "$@" >"$work/log" 2>&1 || {
    cat "$work/log" >&2
    die "failed: $*"
  }
}

# The command that puts a compiler and CMake at hand.
toolchain=("$root/run" with)

# build_project SOURCE BUILD [SETTING...]
build_project() {
  quietly "${toolchain[@]}" cmake -S "$1" -B "$2" "${@:3}"
  quietly "${toolchain[@]}" cmake --build "$2" -j "$(job_count)"
}

# try_plugin_project PROGRAM FOLDER [SETTING...]: does what a user does after `tactus new plugin`.
try_plugin_project() (
  quietly "$1" new plugin "$2"
  cd "$2"
  build_project . build "${@:3}"
  quietly "${toolchain[@]}" ctest --test-dir build --no-tests=error
  quietly env -i build/bin/tactus train recipe.toml
  grep -q loss_spikes "runs/$2/metrics.jsonl"
)
