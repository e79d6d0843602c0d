class KubeError(Exception):
    """A read failed, or no answer came (`status` 0)."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class ConfigError(KubeError):
    """Nothing was sent, because the settings or credentials are unusable. Says what to do."""
