"""The Storage and Verification SCP.

pynetdicom decodes and negotiates the association request. The messages after it are read here, straight into
files: pynetdicom would hold each object in memory, and its two threads poll between messages.
"""
