name: Tasks

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  merge_group:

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
      - uses: actions/checkout@v7
        with:
          lfs: true
          submodules: recursive
          persist-credentials: false
          fetch-depth: 0
      - run: python3 ci/environment.py
      - id: affected
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        run: |
          # A first push and a forced one have no base, and then every task counts.
          since=()
          if git merge-base "$BASE" HEAD > /dev/null 2>&1; then since=(--since "$BASE"); fi
          matrix=$(.venv/bin/gradeproof affected "${since[@]}" --matrix)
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
      - uses: actions/checkout@v7
        with:
          lfs: true
          submodules: recursive
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - env:
          PATHS: ${{ toJSON(matrix.paths) }}
        run: |
          mapfile -t paths < <(jq -r '.[]' <<< "$PATHS")
          .venv/bin/gradeproof verify "${paths[@]}" --out "$RUNNER_TEMP/run"
      - if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/run/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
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
      - uses: actions/checkout@v7
        with:
          lfs: true
          submodules: recursive
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .venv/bin/gradeproof verify tasks
      - env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - run: .venv/bin/gradeproof publish --registry "ghcr.io/${GITHUB_REPOSITORY,,}" --tag "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: lock
          path: gradeproof.lock
