"""CT: our own search, and its marks with other systems' as one list ranked by cancer risk."""

MIN_NODULE_SCORE = 0.5
"""The default operating point."""

SURE_PROBABILITY = 0.9
"""One system's calibrated score from which its finding is shown, as disputed, whatever the others say."""

OUR_SYSTEM = "nodulecad"
"""The name under which our own detector votes."""
