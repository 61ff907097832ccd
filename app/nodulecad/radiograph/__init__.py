"""Chest radiographs: from pixels to markers."""
