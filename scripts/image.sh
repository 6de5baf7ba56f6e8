#!/usr/bin/env bash
# Prints the name of a Docker image that has Python: the public one if it can be had, and
# otherwise one built here from Debian's packages.
set -euo pipefail
public=python:3.12-slim
built=sgpo-test:1

have() { docker image inspect "$1" >/dev/null 2>&1; }

if [ -n "${SGPO_TEST_IMAGE:-}" ]; then echo "$SGPO_TEST_IMAGE"; exit; fi
docker info >/dev/null 2>&1 || { echo "No Docker engine answers." >&2; exit 1; }
if have $built; then echo $built; exit; fi
if have $public || timeout 300 docker pull --quiet $public >/dev/null 2>&1; then echo $public; exit; fi

echo "$public cannot be pulled. Building $built with debootstrap, which takes about two minutes." >&2
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
if ! PATH=$PATH:/usr/sbin command -v debootstrap >/dev/null; then
    { $sudo apt-get update -qq && $sudo apt-get install -y -qq debootstrap; } >&2
fi
root=$(mktemp -d)
trap '$sudo rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
$sudo debootstrap --variant=minbase --include=python3,python-is-python3,python3-pip,git,openssh-client bookworm "$root" >/dev/null
$sudo tar -C "$root" --exclude='./var/cache/apt/archives/*.deb' -c . |
    docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' - $built >/dev/null
echo $built
