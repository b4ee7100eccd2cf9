"""Numerical tolerances, and lower bounds that keep divisions finite."""

import numpy as np

EPSILON = float(np.finfo(float).eps)
# TINY is an addend or lower bound for a divisor that may be zero. Scales use its square root, TINY_SCALE.
TINY = 1e-300
TINY_SCALE = 1e-150
# A pivot needs a larger lower bound, because division by its square and higher powers must stay finite.
MIN_PIVOT = 1e-30

# A standardised column this small is rounding error.
NEGLIGIBLE_COLUMN = 1e-12
# A residual this small, relative to the responses, is a perfect fit.
NEGLIGIBLE_RESIDUAL = 1e-13
# A singular value of the prior's design rows below this counts as zero.
PRIOR_RANK_TOLERANCE = 1e-10
# A null direction of the data stays unidentified if the guesses' component along it is below this.
POSTERIOR_RANK_TOLERANCE = 1e-8
# A contrast has a flat distribution if more than this fraction of it lies in the null space.
NULL_SPACE_TOLERANCE = 1e-7
# A coefficient takes part in a collinearity if its entry in the null direction is above this.
COLLINEARITY_TOLERANCE = 1e-6
# A row or a guess with a leverage above this determines a coefficient by itself.
FULL_LEVERAGE = 1 - 1e-12
# Results of different computations count as equal if their relative difference is below this.
RELATIVE_TOLERANCE = 1e-9
# A probability below this is negligible in a weighted average.
NEGLIGIBLE_WEIGHT = 1e-14
# The search for a mixture's quantiles is limited to tail probabilities of at least this.
MIN_TAIL_PROBABILITY = 1e-12

# This is the relative rounding error of a few additions.
ROUNDING_ERROR = 1e-15
# This is a lower bound for a sampler's standard error, which may be zero.
MIN_STANDARD_ERROR = 1e-320
