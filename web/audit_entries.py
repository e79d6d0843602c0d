"""An audit entry cannot be rewritten, so it is masked by today's rules when it is shown."""

import copy

from audit.models import Entry
from releases.masking.again import edit_again, texts_again


def masked_again(entry: Entry) -> Entry:
    """A copy. Only a plan's entries quote a manifest or a cluster."""
    detail = dict(entry.detail)
    if "edits" in detail:
        detail["edits"] = [edit_again(each) for each in detail["edits"]]
    for name in detail.keys() & {"error", "changes", "description", "result"}:
        detail[name] = texts_again(detail[name])
    masked = copy.copy(entry)
    masked.detail = detail
    return masked
