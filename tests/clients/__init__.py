"""Tests with other projects' clients. `.ci/clients` installs those and runs these."""
