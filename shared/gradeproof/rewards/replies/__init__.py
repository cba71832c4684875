"""Makes wrong and right replies for a reward function, and screens them for the few that are worth a trial."""
