# Starts a test in an empty folder: source setup.sh FOLDER
inputs=$(dirname "${BASH_SOURCE[0]}")
rm -rf "$1" && mkdir -p "$1" && cd "$1" && cp "$inputs"/*.mlir .
export TILEWRIGHT_CACHE_DIR=$PWD/cache TMPDIR=$PWD

npy() { python3 "$inputs/npy.py" "$@"; }

# fails STATUS PATTERN ARGUMENT...: the command ends so, with a first line that matches.
fails() {
  local wanted=$1 pattern=$2 status=0
  shift 2
  tilewright "$@" >stdout 2>stderr || status=$?
  cat stderr >&2
  [ $status -eq "$wanted" ] && head -n 1 stderr | grep -Eq -- "$pattern"
}
