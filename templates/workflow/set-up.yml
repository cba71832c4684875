      - uses: actions/checkout@v7
        with:
          lfs: true
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install gradeproof
        run: |
          python -m pip install "$GRADEPROOF_SOURCE"
          # This adds the libraries for xlsx, PDF and Parquet files to the copy that is now installed.
          python -m pip install "gradeproof[documents,parquet]"
          # Reward functions run in this Python, so it needs what they import.
          if [ -f requirements.txt ]; then python -m pip install -r requirements.txt; fi
      - name: Set up the sandbox
        run: |
          if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
            sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          fi
          # The system's bubblewrap is too old for the overlay runner, which makes container tasks many times as fast.
          if [ -n "${CONDA:-}" ]; then
            prefix=$RUNNER_TEMP/bubblewrap
            "$CONDA/bin/conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge 'bubblewrap>=0.11'
            sudo ln -sf "$prefix/bin/bwrap" /usr/local/bin/bwrap
          fi
          gradeproof doctor --fix
