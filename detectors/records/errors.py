"""The base of every failure that a user can mend."""


class LowtideError(Exception):
    """A failure whose message names its cause and, where there is one, the fix.

    The CLI prints the message with no traceback, so it never holds post text or a secret.
    """
