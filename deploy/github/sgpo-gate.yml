# Stops a pull request that makes the harness worse. Copy it to .github/workflows/.
name: sgpo gate
on: pull_request
permissions:
  contents: read

jobs:
  compare:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    env:
      SGPO_SOURCE: ${{ vars.SGPO_SOURCE }}
      SGPO_STORE_URL: ${{ secrets.SGPO_STORE_URL }}
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the trial merge, and the branch that it goes into
          persist-credentials: false
      - name: Install
        run: pipx install "sgpo[postgres] @ $SGPO_SOURCE"
      - name: Require a lasting store
        run: |
          : "${SGPO_STORE_URL:?Set this secret to a Postgres URL.}"
          python3 -c 'import tomllib; tomllib.load(open("sgpo.toml", "rb"))["store"]["project"]' ||
            { echo "Set store.project in sgpo.toml."; exit 2; }
      - name: Compare
        run: sgpo compare HEAD^1 --markdown --junit "$RUNNER_TEMP/sgpo.xml" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: sgpo-junit
          path: ${{ runner.temp }}/sgpo.xml
