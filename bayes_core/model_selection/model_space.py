"""The set of allowed models, and the prior over them."""

import copy
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from scipy import special

from bayes_core import limits
from bayes_core.array_utils import Array, is_number
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.design import Design
from bayes_core.formula.expressions import escape_name
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.formula.terms import INTERCEPT, find_lower_order_terms

ModelPrior = str | float


class ModelSpace:
    """The allowed models of a formula, with their prior weights.

    A model is a boolean vector over `names`, which are the formula's terms and, if it is free, the intercept.

    Attributes
    ----------
    columns, widths
        The indices and the number of each term's searched columns. The searched columns are the design's,
        without the first `skipped_columns`.
    is_forced, fixed_columns
        The mask of the terms, and the indices of the columns, that every model has.
    free_terms
        The indices of the other terms, with parents before their children.
    parents
        A boolean matrix whose entry [t, s] is True if heredity makes term t require free term s.
    listed_models
        The models given as `among`, or None if there is no such list.
    log_prior
        The unnormalised log prior weight of one model, indexed by its number of free terms.
    """

    def __init__(
        self,
        design: Design,
        skipped_columns: int,
        model_prior: ModelPrior,
        heredity: bool,
        always: Iterable[str],
        free_intercept: bool,
        among: Iterable[Iterable[str]] | None,
    ) -> None:
        has_intercept = design.formula.intercept
        if free_intercept and not has_intercept:
            raise InputError(
                "The formula has no intercept to free. Remove its - 1, or keep the intercept fixed."
            )
        terms = list(design.formula.terms)
        self.names = list(design.term_names)
        column_ranges = design.term_column_ranges
        if free_intercept:
            terms = [(), *terms]
            self.names = [INTERCEPT, *self.names]
            column_ranges = [range(1), *column_ranges]
        self.columns = [np.array(column_range) - skipped_columns for column_range in column_ranges]
        self.widths = np.array([len(columns) for columns in self.columns], dtype=int)
        self.column_count = len(design.names) - skipped_columns
        self._implicit_terms = {INTERCEPT} if has_intercept and not free_intercept else set()
        self._index_by_name: dict[str, int] = {}
        for index, term in enumerate(terms):
            for labels in (
                [factor.column if factor.is_categorical else factor.format_label() for factor in term],
                [factor.format_label(escape_name) for factor in term],
            ):
                self._index_by_name |= {":".join(labels): index, ":".join(labels[::-1]): index}
        self._index_by_name |= {name: index for index, name in enumerate(self.names)}

        self.parents = np.zeros((len(terms), len(terms)), dtype=bool)
        is_higher_order = [len(term) > 1 or any(abs(factor.power) > 1 for factor in term) for term in terms]
        if heredity and among is None and any(is_higher_order):
            self.parents[is_higher_order] = find_lower_order_terms(terms)[is_higher_order]
        self.is_forced = self.encode_model(always)
        self.is_forced = self.add_required_terms(self.is_forced)
        # Heredity is transitive, so sorting by ancestor count puts every parent before its children.
        # Ties put the terms with most columns first, where the enumeration tree has few nodes.
        order = np.lexsort((-self.widths, self.parents.sum(axis=1)))
        self.free_terms = order[~self.is_forced[order]]
        self.parents &= ~self.is_forced
        self.listed_models = None if among is None else self._encode_listed_models(among)
        self.log_prior = compute_log_prior_by_size(model_prior, len(self.free_terms))
        self.fixed_columns = np.flatnonzero(self.build_column_mask(self.is_forced[None])[0])

    def encode_model(self, names: Iterable[str]) -> Array:
        """Return the boolean vector of the model with the terms `names`, or raise InputError."""
        if not isinstance(names, Iterable):
            raise InputError(f"A model is a list of terms, such as {self.names[:2]!r}, and not {names!r}.")
        model = np.zeros(len(self.names), dtype=bool)
        for name in [names] if isinstance(names, str) else map(str, names):
            label = name if name in self._index_by_name else _normalize_term_name(name)
            if label in self._index_by_name:
                model[self._index_by_name[label]] = True
            elif name not in self._implicit_terms:
                raise InputError(
                    f"The formula has no term {format_quoted_list([name])}. "
                    f"Its terms are {format_quoted_list(self.names)}."
                )
        return model

    def _encode_listed_models(self, among: Iterable[Iterable[str]]) -> Array:
        models = list(among) if isinstance(among, Iterable) and not isinstance(among, str) else []
        if not 0 < len(models) <= limits.MAX_LISTED_MODELS:
            raise InputError(
                f"List from 1 to {limits.MAX_LISTED_MODELS:,} allowed models, each a list of terms."
            )
        return np.unique(np.array([self.encode_model(names) | self.is_forced for names in models]), axis=0)

    def with_tilt(self, tilt: Array) -> ModelSpace:
        """Return a copy with `tilt`, indexed by size, added to `log_prior`."""
        space = copy.copy(self)
        space.log_prior = self.log_prior + tilt
        return space

    def add_required_terms(self, models: Array) -> Array:
        """Return `models` with the forced terms and the terms that heredity requires added."""
        return np.asarray(models | self.is_forced | (models @ self.parents))

    def build_column_mask(self, models: Array) -> Array:
        """Return the mask of each model's searched columns, with shape (model, column)."""
        mask = np.ones((len(models), self.column_count), dtype=bool)
        mask[:, self.column_count - self.widths.sum() :] = np.repeat(models, self.widths, axis=1)
        return mask

    def count_free_terms(self, models: Array) -> Array:
        """Return the number of free terms in each model."""
        return np.asarray(models.sum(axis=-1) - self.is_forced.sum())

    def get_term_names(self, model: Array) -> tuple[str, ...]:
        """Return the names of the terms in `model`."""
        return tuple(
            name for name, is_included in zip(self.names, model.tolist(), strict=True) if is_included
        )

    def decode_models(self, codes: Array) -> Array:
        """Return the models for integer `codes`, in which bit i is set if free term i is included."""
        models = np.tile(self.is_forced, (len(codes), 1))
        bits = np.unpackbits(codes.astype("<i8").view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
        models[:, self.free_terms] = bits[:, : len(self.free_terms)]
        return models


@lru_cache(maxsize=1024)
def _normalize_term_name(name: str) -> str:
    """Return the canonical label of a term in formula syntax, such as factor(g), or else `name`."""
    with suppress(InputError, ValueError):
        (term,) = parse_formula(f"`` ~ {name}", (), allow_unknown_columns=True).terms
        return ":".join(factor.format_label(escape_name) for factor in term)
    return name


def compute_log_prior_by_size(model_prior: ModelPrior, free_count: int) -> Array:
    """Return the log prior weight of one model of each size up to `free_count`, with a maximum of 0."""
    size = np.arange(free_count + 1)
    if not isinstance(model_prior, str) and is_number(model_prior) and 0 < model_prior < 1:
        log_weights = size * math.log(model_prior / (1 - model_prior))
    elif isinstance(model_prior, str) and model_prior in ("uniform", "beta-binomial"):
        log_weights = (
            np.zeros(free_count + 1)
            if model_prior == "uniform"
            else special.betaln(size + 1, free_count - size + 1)
        )
    else:
        raise InputError(
            "The model prior must be 'beta-binomial', "
            f"'uniform' or a probability between 0 and 1, not {model_prior!r}."
        )
    return np.asarray(log_weights - log_weights.max())
