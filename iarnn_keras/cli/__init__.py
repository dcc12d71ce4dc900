"""The `iarnn` command. `commands.py` has the flags, and a module for each command runs it."""
