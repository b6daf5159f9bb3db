# shellcheck shell=bash
# What the scripts in this folder share.

# shellcheck disable=SC2034 # Read by the scripts that source this file.
{
  repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
  cache=${XDG_CACHE_HOME:-$HOME/.cache}
}

say() { echo "$(basename "$0"): $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# need PROGRAM...
need() {
  local program
  for program; do
    have "$program" || die "$program is not installed; scripts/setup installs it"
  done
}

# digest FILE...: a short name for the files' contents.
digest() { cat "$@" | cksum | cut -d ' ' -f 1; }

# once STAMP COMMAND...: runs the command, with its output on stderr, unless the stamp file says
# that it has succeeded before. Tests call the scripts in parallel, so it takes a lock.
once() {
  local stamp=$1
  shift
  [[ ! -e $stamp ]] || return 0
  mkdir -p "$(dirname "$stamp")"
  (
    if have flock; then flock 9; fi
    if [[ ! -e $stamp ]]; then
      "$@" >&2
      touch "$stamp"
    fi
  ) 9>"$(dirname "$stamp")/lock"
}

# python_environment REQUIREMENTS: prints the folder of a virtual environment that has them.
python_environment() {
  local home
  set -e # Bash turns it off inside a command substitution.
  home=$cache/lastword/python-$(digest "$1")
  once "$home/complete" install_python_packages "$home" "$1"
  echo "$home"
}

install_python_packages() {
  need python3
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement "$2"
}
