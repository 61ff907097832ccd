"""The words for a result, which are the same in every form."""

from nodulecad.dicom.reports.results import CtResult, RadiographResult, Status


def answer_in_words(status: Status, count: int) -> str:
    """The answer for an input with so many markers."""
    if status == Status.SKIPPED:
        return "Not analysed"
    if status == Status.FAILED:
        return "Analysis failed"
    if count == 0:
        return "No candidate at this operating point"
    return f"{count} nodule candidate{'s' if count > 1 else ''}"


def headline(result: RadiographResult | CtResult) -> str:
    """Short enough for a series description."""
    marks = result.findings if isinstance(result, CtResult) else result.markers
    return answer_in_words(result.status, len(marks))


def summary(result: RadiographResult | CtResult) -> str:
    """The answer, and what it does not say."""
    if result.status != Status.DONE:
        reason = (result.reason or "No cause was recorded").rstrip(". ")
        return f"{headline(result)}. {reason}. This says nothing about whether there is a nodule."
    if isinstance(result, CtResult):
        operating_point = f"nodule score {result.min_nodule_score:g} or more"
    else:
        operating_point = false_marks(result.false_marks_per_image)
    return f"{headline(result)} ({operating_point}). Other disease was not assessed."


def false_marks(rate: float) -> str:
    """A radiograph's operating point."""
    return f"{rate:g} false mark{'' if rate == 1 else 's'} per normal image"
