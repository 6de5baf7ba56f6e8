# Searches every night, and opens a pull request for a confirmed gain. Copy it to .github/workflows/.
name: sgpo nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
concurrency: sgpo-nightly
permissions:
  contents: write
  pull-requests: write

defaults:
  run:
    shell: bash # which stops at a failure inside a pipe too

jobs:
  search:
    runs-on: ubuntu-latest
    env:
      SGPO_SOURCE: ${{ vars.SGPO_SOURCE }}
      SGPO_STORE_URL: ${{ secrets.SGPO_STORE_URL }}
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the log tells which edits you have merged
      - name: Install
        run: pipx install "sgpo[postgres] @ $SGPO_SOURCE"
      - name: Require a lasting store
        run: |
          : "${SGPO_STORE_URL:?Set this secret to a Postgres URL.}"
          python3 -c 'import tomllib; tomllib.load(open("sgpo.toml", "rb"))["store"]["project"]' ||
            { echo "Set store.project in sgpo.toml."; exit 2; }
      - name: Search, or finish last night's run
        run: |
          case $(sgpo runs --json | jq -r '.[0].status') in
            paused | interrupted) command=resume ;;
            *) command=run ;;
          esac
          sgpo "$command" --no-prefect --json >"$RUNNER_TEMP/summary.json"
          sgpo show --markdown | tee "$RUNNER_TEMP/body.md" >>"$GITHUB_STEP_SUMMARY"
          sgpo gc
      - name: Open a pull request for a newly confirmed gain
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          jq -e '.verdict == "confirmed" and .release.look == "spent"' "$RUNNER_TEMP/summary.json" || exit 0
          branch=$(sgpo promote --json | jq -r .branch)
          git push origin "$branch"
          gh pr create --head "$branch" --title "$(git log -1 --format=%s "$branch")" \
            --body-file "$RUNNER_TEMP/body.md"
