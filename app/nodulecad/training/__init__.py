"""Data sets, nodule simulation, fitting and export."""
