"""Who attempts a task: a model behind a server, or a program of the user's. And the model that judges a trace."""
