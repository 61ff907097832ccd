"""What a search yields. It is apart from the search, so that reading a stored one imports no network."""

from nodulecad.ct.lists import Document, SystemList


class SeriesSearch(Document):
    """The service stores it.

    Attributes:
        found: Every candidate, best first. Its scores are calibrated: 0.5 gives about one false mark a scan.
        not_assessed: Unless this is empty, finding nothing does not mean "no candidate".
        model: Names the weights.
    """

    found: SystemList
    not_assessed: tuple[str, ...]
    forced: bool
    model: str
