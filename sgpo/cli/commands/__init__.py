"""One file for each command. Its `command` reads the arguments, calls the API and prints.

A command imports the API only when it runs, so that `--help` answers at once.
"""
