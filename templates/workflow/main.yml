# Verifies the grader of each task that a change touches, and publishes the tasks' images on a tag.
name: gradeproof

on:
  push:
    branches: [%branch]
    tags: ["v*"]
  pull_request:
  merge_group:
  workflow_dispatch:

permissions:
  contents: read

env:
  # What `pip install` gets. Name a commit or a version, so that a new release cannot fail your checks unasked.
  GRADEPROOF_SOURCE: %source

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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install gradeproof
        run: python -m pip install "$GRADEPROOF_SOURCE"
      - name: List the tasks that changed
        id: affected
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        run: |
          # A first push, a forced one and a run by hand have no base, and then every task counts.
          since=()
          if git merge-base "$BASE" HEAD > /dev/null 2>&1; then since=(--since "$BASE"); fi
          matrix=$(gradeproof affected %paths "${since[@]}" --matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  verify:
    needs: affected
    if: fromJSON(needs.affected.outputs.matrix).include[0] != null
    name: verify ${{ matrix.task }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      # Both are for code scanning, which needs `actions` only in a private repository.
      actions: read
      security-events: write
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.affected.outputs.matrix) }}
    steps:
%set_up
      - name: Verify
        env:
          PATHS: ${{ toJSON(matrix.paths) }}
        run: |
          mapfile -t paths < <(python -c 'import json, os; print(*json.loads(os.environ["PATHS"]), sep="\n")')
          gradeproof verify "${paths[@]}" --out "$RUNNER_TEMP/run"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: |
          cat "$RUNNER_TEMP/run/summary.md" >> "$GITHUB_STEP_SUMMARY"
          # `gradeproof pin` needs the candidates with their modes, which an artifact would drop.
          tar -C "$RUNNER_TEMP" --exclude=journal.jsonl --exclude=run/blobs -czf "$RUNNER_TEMP/run.tar.gz" run
      # GitHub refuses this where code scanning is off or the token may not write. The verdict does not depend on it.
      - name: Show the findings on their lines
        if: ${{ !cancelled() && github.event_name != 'merge_group' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/run/results.sarif
          # An upload replaces the alerts of its category, so each task needs its own.
          category: gradeproof/${{ join(matrix.paths, ' ') }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ strategy.job-index }}
          path: |
            ${{ runner.temp }}/run/report.html
            ${{ runner.temp }}/run/junit.xml
            ${{ runner.temp }}/run.tar.gz

  # Require this check for a merge. Its name is the same whichever tasks changed.
  graders:
    needs: [affected, verify]
    if: ${{ always() && github.ref_type != 'tag' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Fail unless every affected task is clean
        env:
          AFFECTED: ${{ needs.affected.result }}
          VERIFY: ${{ needs.verify.result }}
        run: |
          [[ $AFFECTED == success && ($VERIFY == success || $VERIFY == skipped) ]]
%publish