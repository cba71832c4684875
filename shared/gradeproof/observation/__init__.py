"""What a candidate did: from strace's lines to typed acts, and from acts to a verdict."""
