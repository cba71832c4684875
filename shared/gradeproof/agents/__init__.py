"""The agents that attempt a task (a model on a server, or the user's program), and the model that judges a trace."""
