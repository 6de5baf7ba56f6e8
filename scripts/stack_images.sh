#!/usr/bin/env bash
# Prints the variables with which deploy/stack builds here, one on each line. Where the public base
# images cannot be pulled, it makes stand-ins from the tests' image and the host's Postgres.
# With --build it also builds sgpo's own image, so that deploy/stack finds it in Docker's cache.
set -euo pipefail
base=$("$(dirname "$0")/image.sh")
have() { docker image inspect "$1" >/dev/null 2>&1; }
build() { docker build --quiet --network host --tag "$1" "$2" >/dev/null; }

flag=${1:-}
finish() {
    [ "$flag" != --build ] || docker build --quiet --tag sgpo-test-stack:1 "$@" \
        --file "$(dirname "$0")/../deploy/Dockerfile" "$(dirname "$0")/.." >/dev/null
    exit
}

echo SGPO_STACK_IMAGE=sgpo-test-stack:1
[ "$base" != python:3.12-slim ] || finish

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
if ! have sgpo-test-python:1; then
    # A machine without a registry reaches its packages through a mirror that it alone trusts.
    cp /etc/ssl/certs/ca-certificates.crt "$context"
    cat >"$context/Dockerfile" <<END
FROM $base
COPY ca-certificates.crt /etc/host-certificates.crt
ENV PIP_CERT=/etc/host-certificates.crt SSL_CERT_FILE=/etc/host-certificates.crt
END
    build sgpo-test-python:1 "$context"
fi
if ! have sgpo-test-postgres:1; then
    # It keeps to what the public image documents: its variables, its volume, and a fast stop.
    mkdir "$context/root"
    cat >"$context/root/start" <<'END'
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initdb --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD") --encoding=UTF8 --auth-host=scram-sha-256
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres
fi
exec postgres -c listen_addresses='*'
END
    # The host's own Postgres, which is far quicker to copy than to install again.
    bin=$(dirname "$(ls /usr/lib/postgresql/*/bin/initdb | tail -n 1)")
    mkdir -p "$context"/root/{opt/lib,run/postgresql,var/lib/postgresql/data}
    cp -r --parents "$(dirname "$bin")" /usr/share/postgresql "$context/root"
    ldd "$bin"/* | awk '$3 ~ /^\// && $1 !~ /^lib[cm]\.so/ {print $3}' | sort -u |
        xargs cp -t "$context/root/opt/lib"
    cat >"$context/Dockerfile" <<END
FROM $base
ENV PGDATA=/var/lib/postgresql/data PATH=$bin:\$PATH LD_LIBRARY_PATH=/opt/lib
USER nobody
STOPSIGNAL SIGINT
CMD ["bash", "-e", "/start"]
COPY --chown=65534:65534 root /
END
    build sgpo-test-postgres:1 "$context"
fi
printf '%s\n' PYTHON_IMAGE=sgpo-test-python:1 POSTGRES_IMAGE=sgpo-test-postgres:1 SGPO_BUILD_NETWORK=host
finish --network host --build-arg PYTHON_IMAGE=sgpo-test-python:1
