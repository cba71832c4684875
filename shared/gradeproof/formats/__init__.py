"""Task formats. `base` defines what a format provides, `registry` finds and loads tasks, and each package is one."""
