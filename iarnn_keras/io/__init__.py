"""Safe writes to caches and to users' directories, and suppression of libraries' output."""
