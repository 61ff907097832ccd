"""Reading, receiving, sending and writing DICOM."""

PRODUCT_NAME = "nodulecad"
"""How our results name their maker, and how they are known when they come back."""
