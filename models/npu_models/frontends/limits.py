"""What the readers of model files share."""

from npu_models.numerics.errors import ModelError

MOST_OPERATORS = 10_000
MOST_TENSORS = 50_000
HIGHEST_RANK = 6
MOST_ELEMENTS = 2**28


def names_of(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


def damaged(cause: str) -> ModelError:
    return ModelError(f"the file is damaged or cut short ({cause}); copy or convert it again")
