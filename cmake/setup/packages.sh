#!/usr/bin/env bash
# Installs those Debian packages, listed one per line in the given files, that are missing.
set -euo pipefail
mapfile -t wanted < <(cat "$@")

give_up() {
  echo "$1" >&2
  echo "Install these (Debian names), then run ./build.sh --no-install: ${*:2}" >&2
  exit 1
}

command -v apt-get >/dev/null || give_up "This system has no apt-get." "${wanted[@]}"

missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
  command -v sudo >/dev/null || give_up "You are not root and there is no sudo." "${missing[@]}"
  as_root=(sudo "${as_root[@]}")
fi

echo "Installing: ${missing[*]}"
# One unreachable third-party source fails the update without harming the install.
"${as_root[@]}" apt-get update -qq || true
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
  give_up "apt-get could not install the packages." "${missing[@]}"
