"""What runs in the child processes. It knows nothing of the database, and takes and gives plain values."""
