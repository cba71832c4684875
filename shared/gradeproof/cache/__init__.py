"""Work that was done before, kept under the hash of everything that went into it."""
