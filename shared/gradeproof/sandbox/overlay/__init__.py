"""The overlay runner: starts a container task's image with bubblewrap, in milliseconds and with no engine."""
