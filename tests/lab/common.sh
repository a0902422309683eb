# What the lab's scripts, peers/*.sh and each suite's prepare.sh have in common. Source it.
# Several checkouts may use $LAB_HOME at once, so whatever writes there holds a lock.
set -euo pipefail
LAB=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
export LAB_HOME=${LAB_HOME:-$HOME/.cache/onceward-lab}
mkdir -p "$LAB_HOME/locks"
# Without bytecode, Home Assistant is compiled anew at every start.
unset PYTHONDONTWRITEBYTECODE

uv() { "$LAB/../../.venv/bin/uv" --quiet --system-certs "$@"; }

# locked NAME CMD...: run CMD while nobody else holds NAME.
locked() { (flock 9; "${@:2}") 9>"$LAB_HOME/locks/$1"; }

# debian PACKAGE...: install Debian's packages, unless they are all there.
debian() {
  if dpkg --status "$@" >/dev/null 2>&1; then return; fi
  locked apt apt-get update -qq
  DEBIAN_FRONTEND=noninteractive locked apt \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# python_env FOLDER VERSION REQUIREMENT...: a Python of its own in $LAB_HOME/FOLDER.
python_env() {
  local env=$LAB_HOME/$1
  [ -x "$env/bin/python" ] || micromamba create -q -y -p "$env" -c conda-forge "python=$2"
  uv pip install --python "$env/bin/python" "${@:3}"
}

# node_env FOLDER PACKAGE@VERSION...: npm's packages in $LAB_HOME/FOLDER/node_modules.
node_env() {
  local env=$LAB_HOME/$1
  if [ -f "$env/installed" ] && [ "$(<"$env/installed")" = "${*:2}" ]; then return; fi
  npm install --loglevel error --no-audit --no-fund --prefix "$env" "${@:2}"
  echo "${*:2}" >"$env/installed"
}

# spawn NAME CMD...: run CMD until the lab ends, with NAME.log and NAME.pid in $RUN.
spawn() {
  "${@:2}" >"$RUN/$1.log" 2>&1 &
  echo $! >"$RUN/$1.pid"
  disown
}

# peer NAME STEP: run the function STEP of peers/NAME.sh, if it has one.
peer() (
  source "$LAB/peers/$1.sh"
  if declare -F "$2" >/dev/null; then "$2"; fi
)
