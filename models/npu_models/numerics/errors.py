"""What the reference, the front ends and the compiler raise."""


class ParameterError(ValueError):
    """An operator was given a constant or a tensor that its arithmetic does not allow."""


class ArithmeticFault(ArithmeticError):  # noqa: N818 - the NPU's status packet calls it a fault
    """A value left int32. `index` is the first result that it spoils."""

    def __init__(self, message: str, index: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.index = index


class ModelError(ValueError):
    """A model cannot be read, or cannot run on the NPU."""


class MissingPackageError(ModelError):
    """This Python lacks what reads or runs the model."""
