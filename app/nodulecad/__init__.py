"""Lung nodule CAD beside a hospital PACS."""

__version__ = "0.1.0"

RESEARCH_NOTICE = "For research use only. Not a cleared medical device."
