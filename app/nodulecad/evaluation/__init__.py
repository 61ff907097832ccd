"""Scoring markers against a reference, for radiographs and CT."""
