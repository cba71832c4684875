"""Changes the files that a reference writes or reads, and decides what the prompt lets each change prove."""
