"""The error that trtdoctor raises when it can't do its job."""


class DoctorError(Exception):
    """Bad input or a broken set-up. The message gives the cause and the next step."""
