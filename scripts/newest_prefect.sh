#!/usr/bin/env bash
# Runs the flows' tests on the newest Prefect that pyproject.toml allows, in a temporary environment.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
uv=${UV:-uv}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

UV_PROJECT_ENVIRONMENT=$folder "$uv" sync --quiet --locked
"$uv" pip install --quiet --python "$folder" --upgrade-package prefect \
    "$(grep -o 'prefect>=[^"]*' pyproject.toml)"
"$uv" pip show --python "$folder" prefect | grep '^Version'
"$folder/bin/pytest" tests/flows "$@"
