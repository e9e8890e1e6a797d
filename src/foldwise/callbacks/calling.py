"""Call a user's ``fit`` and ``signal`` on copies of the data that each may see."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from foldwise.arrays import Floats
from foldwise.backtest import checked_positions
from foldwise.callbacks.inputs import Inputs
from foldwise.data.calendar import show_date
from foldwise.errors import InputError


@dataclass(frozen=True)
class Callback:
    """A function, and where in its arguments it takes the features, if it does."""

    role: str
    function: Callable[..., Any]
    features_at: int | Literal["keyword"] | None

    @classmethod
    def of(cls, role: str, function: Any, arguments: tuple[str, ...], offered: bool) -> "Callback":
        shape = f"{role}({', '.join(arguments + ('features',) * offered)})"
        if not callable(function):
            raise InputError(f"{role} must be a function {shape}, not {function!r}.")
        try:
            signature = inspect.signature(function)
        except ValueError:  # Compiled functions may have no signature.
            return cls(role, function, len(arguments) if offered else None)
        place = _features_at(signature, len(arguments)) if offered else None
        try:
            extra = [None] if isinstance(place, int) else []
            signature.bind(*arguments, *extra, **({"features": None} if place == "keyword" else {}))
        except TypeError as error:
            raise InputError(
                f"{role} is called as {shape}, but takes {signature}: {error}."
            ) from None
        return cls(role, function, place)

    def __call__(self, inputs: Inputs, *others: Any) -> Any:
        arguments, named = [inputs.form.copy_of(inputs.returns), *others], {}
        if inputs.features is not None and self.features_at is not None:
            features = inputs.features.form.copy_of(inputs.features.table)
            if self.features_at == "keyword":
                named["features"] = features
            else:
                arguments.insert(self.features_at, features)
        try:
            return self.function(*arguments, **named)
        except Exception as error:
            index = inputs.returns.index
            raise InputError(
                f"{self.role} failed on the bars from {show_date(index[0])} to "
                f"{show_date(index[-1])}: {type(error).__name__}: {error}"
            ) from error

    def positions(self, inputs: Inputs, params: Any) -> Floats:
        """The checked positions of a ``signal``, by asset and bar."""
        index, assets = inputs.returns.index, inputs.returns.columns
        return checked_positions(self(inputs, params), index, assets, what="positions from signal")


def _features_at(signature: inspect.Signature, count: int) -> int | Literal["keyword"] | None:
    """The parameter named ``features``, or else one more that the function needs."""
    parameters = list(signature.parameters.values())
    for place, parameter in enumerate(parameters):
        if parameter.name == "features":
            by_place = place <= count and parameter.kind is not parameter.KEYWORD_ONLY
            return place if by_place else "keyword"
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in positional):
        return count
    needed = len(positional) > count and positional[count].default is inspect.Parameter.empty
    return (
        count if needed or (len(positional) > count and positional[count].default is None) else None
    )
