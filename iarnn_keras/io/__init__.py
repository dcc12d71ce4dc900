"""Safe writes to caches and to users' directories, CPU limits, and output suppression."""
