"""Links to the review page."""


def study_link(address: str, study_uid: str) -> str:
    return f"{address.rstrip('/')}/#/study/{study_uid}"
