name: Set up gradeproof
description: Makes .venv, and gets bubblewrap working.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap
        python3 ci/environment.py
