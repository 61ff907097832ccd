"""Speed, measured beside the alternatives. ``python -m benchmarks`` runs it all."""
