name: Tasks

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  affected:
    if: github.ref_type != 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      matrix: ${{ steps.affected.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: python3 ci/environment.py
      - id: affected
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          # After a first push or a forced one there is no base, and all of history counts.
          git merge-base "$BASE" HEAD || BASE=$(git rev-list --max-parents=0 HEAD | tail -n 1)
          matrix=$(.venv/bin/gradeproof affected --since "$BASE" --matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  verify:
    needs: affected
    if: fromJSON(needs.affected.outputs.matrix).include[0] != null
    name: verify ${{ matrix.task }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.affected.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - env:
          PATHS: ${{ toJSON(matrix.paths) }}
        run: |
          mapfile -t paths < <(jq -r '.[]' <<< "$PATHS")
          .venv/bin/gradeproof verify "${paths[@]}" --out "$RUNNER_TEMP/run"
      - if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/run/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ strategy.job-index }}
          path: |
            ${{ runner.temp }}/run/report.html
            ${{ runner.temp }}/run/junit.xml
            ${{ runner.temp }}/run/results.json

  # One job, since a certificate holds for the image that was built beside it.
  publish:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    concurrency: publish-${{ github.ref_name }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: .venv/bin/gradeproof verify tasks
      - env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - run: .venv/bin/gradeproof publish --registry "ghcr.io/${GITHUB_REPOSITORY,,}" --tag "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: lock
          path: gradeproof.lock
