"""CT: from several systems' markers to one list ranked by cancer risk."""

MIN_NODULE_SCORE = 0.5
"""The default operating point."""
