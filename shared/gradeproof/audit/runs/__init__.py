"""What every run has: its options, its selection of tasks and its folder."""
