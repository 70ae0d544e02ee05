"""The things that `tile-run` can be asked to do."""


class WrongCall(Exception):
    """tile-run cannot do what it was asked. The message is for the user, and the exit status is 2."""
