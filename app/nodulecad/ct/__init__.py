"""CT: from several systems' markers to one list ranked by cancer risk."""
