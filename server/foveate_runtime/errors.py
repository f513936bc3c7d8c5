"""What the runtime raises."""

NOT_FINITE = "the model computed a NaN or an infinity for this input"


class BundleError(ValueError):
    """A folder is not a whole bundle that this release can run."""


class DeviceError(ValueError):
    """The device that was asked for is missing, or cannot run the bundle."""


class InvalidInput(ValueError):
    """The request cannot succeed as it stands. `index` is the text at fault, if one is."""

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index


class Overloaded(RuntimeError):
    """The queue is full. The same request may succeed later."""


class RunFailed(RuntimeError):
    """The model did not finish an accepted request."""


def require_within(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InvalidInput(f"{name} must be from {low} to {high}, not {value}")
