"""Reading, receiving, sending and writing DICOM."""
