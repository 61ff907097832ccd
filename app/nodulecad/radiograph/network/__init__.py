"""The network method: a heat map of lesions over the standard field."""
