"""The one error that is the user's to fix."""


class UserError(Exception):
    """A mistake in the input, the settings or the command. The message is one sentence that says what to do.

    It may reach Dagster's logs, so it names files and lines and never quotes a query or a user id.
    """
