#!/usr/bin/env bash
# Installs what `npm run test:system` and `npm run bench` start: servers from Debian, the rest from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/.cache/tools"

packages=(postgresql nginx chromium fonts-noto-cjk redis-server procps bsdutils)
if ! dpkg-query --status "${packages[@]}" 2>/dev/null | grep -c '^Status: install ok installed' | grep -qx "${#packages[@]}"; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

# Usage: from_conda NAME PROGRAM SPEC...
from_conda() {
  [ -x "$tools/bin/$1" ] && return
  command -v micromamba >/dev/null || { echo "Install micromamba first: https://mamba.readthedocs.io" >&2; exit 1; }
  micromamba create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "${@:3}"
  mkdir -p "$tools/bin"
  ln -sf "$tools/$1/bin/$2" "$tools/bin/$1"
}

from_conda llama-server llama-server 'llama.cpp=*=cpu*'
from_conda deno deno deno
from_conda bun bun bun
from_conda python-clients python python httpx openai
