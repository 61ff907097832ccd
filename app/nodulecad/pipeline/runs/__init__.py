"""Work on many stored inputs, behind all live work: reanalysing them, or comparing a candidate model."""
