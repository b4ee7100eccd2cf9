"""The interface of an error structure."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from bayes_core.array_utils import Array
from bayes_core.formula.cases import Cases


class CovarianceStructure(ABC):
    """The matrix V in Cov(y) = σ²·V, scaled so that σ² is the variance of a typical row."""

    # The adjective for the errors in a report.
    description: ClassVar[str]

    # The rows' precision weights, with a mean of one, or None if they are all equal.
    weights: Array | None

    @property
    @abstractmethod
    def relative_variances(self) -> Array:
        """The diagonal of V."""

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """The value of log|V|."""

    @abstractmethod
    def get_case_variances(self, cases: Cases) -> Array:
        """Return the variance of a new observation at each of `cases`, in units of σ²."""

    @abstractmethod
    def describe_variance(self) -> str:
        """Return a report's phrase for the variance of one error."""

    @abstractmethod
    def copy_without_rows(self) -> Self:
        """Return a copy that holds no value by row, and still serves `get_case_variances`."""
