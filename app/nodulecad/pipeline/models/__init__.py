"""Which model the service analyses with, and changing it."""
