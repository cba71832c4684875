name: Set up gradeproof
description: Makes .venv, and gets bubblewrap working.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        # The system's bubblewrap is too old for the overlay runner, which makes container tasks many times as fast.
        if [ -n "${CONDA:-}" ]; then
          prefix=$RUNNER_TEMP/bubblewrap
          "$CONDA/bin/conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge 'bubblewrap>=0.11'
          sudo ln -sf "$prefix/bin/bwrap" /usr/local/bin/bwrap
        fi
        python3 ci/environment.py
        .venv/bin/gradeproof doctor --fix
