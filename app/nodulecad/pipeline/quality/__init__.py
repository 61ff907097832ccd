"""How the detector does on this hospital's images."""
