"""C-STORE and C-ECHO, in both directions.

pynetdicom encodes, decodes and negotiates the association. The messages after it are read and written here,
on a blocking socket: pynetdicom would hold each object in memory, and its two threads poll between messages.
"""
