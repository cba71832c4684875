      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install gradeproof
        run: |
          python -m pip install "$GRADEPROOF_SOURCE"
          # Reward functions run in this Python, so it needs what they import.
          if [ -f requirements.txt ]; then python -m pip install -r requirements.txt; fi
      - name: Set up the sandbox
        run: |
          if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
            sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          fi
          gradeproof doctor --fix
