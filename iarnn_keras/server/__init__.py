"""The HTTP API. `app.py` has its routes, and `runner.py` runs it."""
