"""TensorRT versions."""

import re
from typing import NamedTuple

from ..errors import DoctorError

Release = tuple[int, int]
NEWEST: Release = (11, 1)  # the last release whose trtexec flags are known


class Version(NamedTuple):
    major: int
    minor: int
    patch: int | None = None
    rtx: bool = False

    @staticmethod
    def parse(text: str, rtx: bool = False) -> "Version":
        """Reads "8.6.1", "10", "rtx-1.7", or a trtexec banner's "v8601"."""
        found = re.fullmatch(r"(?i)(tensorrt)?[- ]?(rtx)?[- ]?v?(\d{1,6})(?:\.(\d{1,3}))?(?:\.(\d{1,3}))?(\D.*)?", text)
        if not found:
            raise DoctorError(f"'{text}' is no TensorRT version; write it as 8.6.1, 10.3 or rtx-1.7.")
        major = int(found[3])
        if major >= 1000:
            major, rest = divmod(major, 1000 if major < 10000 else 10000)
            return Version(major, *divmod(rest, 100), rtx or bool(found[2]))
        return Version(major, int(found[4] or 0), int(found[5]) if found[5] else None, rtx or bool(found[2]))

    @property
    def release(self) -> Release:
        """The classic release whose flags and API this version has. RTX has those of 11."""
        return NEWEST if self.rtx else (self.major, self.minor)

    def __str__(self) -> str:
        number = f"{self.major}.{self.minor}" + ("" if self.patch is None else f".{self.patch}")
        return f"TensorRT-RTX {number}" if self.rtx else f"TensorRT {number}"
