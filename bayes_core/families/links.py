"""Link functions, which relate the mean response μ to the linear predictor η = x'β.

A link acts on the mean alone: g(E[y]) = η. A transform of the response, such as log(y) on the left of a
formula, acts on the observations before the likelihood does, and is in `formula/response.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array


@dataclass(frozen=True)
class Link:
    """An increasing function: `apply` takes means to linear predictors, and `invert` takes them back."""

    name: str
    apply: Callable[[Array], Array]
    invert: Callable[[Array], Array]


IDENTITY_LINK = Link("identity", np.asarray, np.asarray)
