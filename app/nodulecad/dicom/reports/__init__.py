"""Results as DICOM objects, with one module for each form. ``building`` is the way in."""
