"""Intake, analysis and delivery jobs, and the workers that run them."""
