"""The errors and warnings that steadfield raises."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class SteadfieldWarning(UserWarning):
    """A valid result that needs the user's attention."""


class ConvergenceWarning(SteadfieldWarning):
    """A solver stopped before it reached the optimality that was asked for."""
