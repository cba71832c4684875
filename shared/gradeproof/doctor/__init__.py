"""What this machine lacks, and installing it."""
