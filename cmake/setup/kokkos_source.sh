#!/usr/bin/env bash
# Usage: kokkos_source.sh FOLDER
# Unpacks Kokkos and Kokkos Kernels 3.4.01 into FOLDER. They come from Debian's source package of
# Trilinos, because Debian's binary packages are Serial only.
set -euo pipefail
cache=${PLAIT_CACHE:-$HOME/.cache/plait}
archive=$cache/trilinos_13.2.0.orig.tar.gz
checksum=0ddb47784ba7b8a6b9a07a4822b33be508feb4ccd54301b2a5d10c9e54524b90

give_up() {
  echo "$1" >&2
  exit 1
}

archive_is_intact() { sha256sum --check --status <<<"$checksum  $1" 2>/dev/null; }

# Private lists and state leave the system's apt alone and need no root.
download() {
  echo "Downloading Debian's source package trilinos (166 MB)"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$work"/apt/{lists/partial,cache/archives/partial,parts} "$cache"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
    'Identifier: Packages' 'Label: Debian' 'Component: main' | sort -u >"$work/apt/sources.list"
  local apt=(apt-get -qq -oAPT::Sandbox::User="$(id -un)"
    -oDir::Etc::SourceList="$work/apt/sources.list" -oDir::Etc::SourceParts="$work/apt/parts"
    -oDir::State::Lists="$work/apt/lists" -oDir::Cache="$work/apt/cache")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source --download-only trilinos) >/dev/null ||
    give_up "apt-get could not download the source package trilinos."
  archive_is_intact "$work/${archive##*/}" ||
    give_up "The download is not Debian 12's trilinos 13.2.0: its checksum differs."
  mv "$work/${archive##*/}" "$archive"
}

archive_is_intact "$archive" || download
mkdir -p "$1"
tar -xzf "$archive" -C "$1" --strip-components=2 --wildcards \
  '*/packages/kokkos/*' '*/packages/kokkos-kernels/*'
