"""Whether a memory report should send its reader on to the donation report."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.reports.donation import Status, lost_donation_bytes


def donation_hints(analyses: Analyses, peak_bytes: int) -> dict[Status, int]:
    """Return the bytes of arguments that are donated in vain, and of those that could be donated.

    A status is left out unless its bytes are more than one percent of the peak.
    """
    in_vain, missed = lost_donation_bytes(analyses)
    sizes = {Status.IN_VAIN: in_vain, Status.COULD_DONATE: missed}
    return {status: size for status, size in sizes.items() if size > peak_bytes // 100}
