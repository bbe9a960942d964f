"""Keeping a subject's name and birth date out of what is stored."""

import re

import mne

from ...exceptions import InputError


class RevealingError(InputError):
    """Its message quotes paths or labels, which may name the subject; its ``reason`` does not."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def condition_name(evoked: mne.Evoked) -> str:
    """Return the condition, less the name and birth date that some systems write into it."""
    subject = evoked.info["subject_info"] or {}
    names = " ".join(subject.get(key) or "" for key in ("first_name", "middle_name", "last_name"))
    private = re.findall(r"[^\W\d_]{2,}", names)
    if len(subject.get("his_id") or "") > 2:
        private.insert(0, re.escape(subject["his_id"]))
    if born := subject.get("birthday"):
        year, month, day = born.year, f"0?{born.month}", f"0?{born.day}"
        for order in ((year, month, day), (day, month, year), (month, day, year)):
            private.append(r"[-./_ ]?".join(map(str, order)))
    name = "".join(c if c.isprintable() else " " for c in evoked.comment or "")
    if name in ("", "No comment"):  # the second is MNE's word for the first
        return "Unnamed condition"
    if not private:
        return name
    whole_words = rf"(?<![^\W\d_])(?:{'|'.join(private)})+(?![^\W\d_])"
    return re.sub(whole_words, "[removed]", name, flags=re.IGNORECASE)
