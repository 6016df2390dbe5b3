"""The two ways in which work stops: for good, or for now."""


class KubestepError(Exception):
    """A fault that trying again cannot mend. Its message is written for the user."""


class TransientError(Exception):
    """A fault that may pass, such as throttling. It is retried until the run's deadline."""
