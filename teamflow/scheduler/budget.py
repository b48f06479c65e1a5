"""`limits.cost_usd` and `limits.tokens`."""

from teamflow.recipe.model import Limits
from teamflow.results import Usage
from teamflow.text import dollars


class Budget:
    def __init__(self, limits: Limits, spent: Usage) -> None:
        self._limits = limits
        self._tokens, self._cost = spent.tokens, spent.cost_usd or 0.0
        self.unpriced: str | None = None

    def spend(self, usage: Usage, model: str | None) -> None:
        self._tokens += usage.tokens
        self._cost += usage.cost_usd or 0
        if self._limits.cost_usd is not None and usage.tokens and usage.cost_usd is None:
            self.unpriced = unpriced(model)

    @property
    def exhausted(self) -> str | None:
        """Why no new turn may start, if none may."""
        cost, tokens = self._limits.cost_usd, self._limits.tokens
        if cost is not None and self._cost >= cost:
            reached = f"{dollars(self._cost)} is spent, and `limits.cost_usd` is {cost:g}"
        elif tokens is not None and self._tokens >= tokens:
            reached = f"{self._tokens:,} tokens are spent, and `limits.tokens` is {tokens:,}"
        else:
            return self.unpriced
        return f"{reached}. Raise the limit in the recipe, and resume."


def unpriced(model: str | None) -> str:
    return (
        f"`limits.cost_usd` can't be kept, as the price of {model or 'the model'} is unknown. "
        "Use `limits.tokens` instead."
    )
