"""Where commands run: Docker or a local process, with one guest program in both."""
