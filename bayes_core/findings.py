"""Structured notes about an analysis or an edit, and the formatters that turn them into text."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from bayes_core.formatting import (
    format_count,
    format_interval,
    format_list,
    format_model_name,
    format_natural_frequency,
    format_number,
    format_quoted_list,
)


@dataclass(frozen=True)
class Finding:
    """A structured note about a prior, a fit or an edit.

    `str(finding)` returns its message, which numbers the guesses from 1.

    Attributes
    ----------
    kind : str
        The type of finding, such as "flat" or "perfect fit", which selects the message.
    columns : tuple of str
        The names that the finding concerns, usually those of columns or coefficients.
    guesses : tuple of int
        The indices, from 0, of the guesses that the finding concerns.
    figures : mapping of str to object
        The other values in the message, by name. The keys depend on `kind`.
    expert : str
        In a pool, the name of the expert to whom the finding and its `guesses` belong. Otherwise empty.
    """

    kind: str
    columns: tuple[str, ...] = ()
    guesses: tuple[int, ...] = ()
    figures: Mapping[str, Any] = frozendict()
    expert: str = ""

    @classmethod
    def from_values(cls, kind: str, columns: Any = (), guesses: Any = (), **figures: Any) -> Finding:
        """Build a finding from any iterables of names and of indices.

        Parameters
        ----------
        kind : str
            The type of finding.
        columns : iterable, optional
            The names that the finding concerns, which are converted to `str`.
        guesses : iterable, optional
            The indices, from 0, of the guesses that it concerns, which are converted to `int`.
        **figures
            The other values in the message.

        Returns
        -------
        Finding
            The finding, with an empty `expert`.
        """
        return cls(kind, tuple(map(str, columns)), tuple(map(int, guesses)), frozendict(figures))

    def __str__(self) -> str:
        guess_numbers = [index + 1 for index in self.guesses]
        message = _MESSAGE_FORMATTERS[self.kind](self.columns, guess_numbers, **self.figures)
        return f"{self.expert}: {message}" if self.expert else message


class HasFindings:
    """A mixin for results that have `findings`, which adds their messages as `notes`."""

    findings: tuple[Finding, ...]

    @property
    def notes(self) -> list[str]:
        """The message of each of `findings`, as a list of strings."""
        return [str(finding) for finding in self.findings]


class HasInputFindings(HasFindings):
    """A mixin for results whose `findings` begin with `input_findings`, on how the prior was chosen."""

    input_findings: tuple[Finding, ...] = ()

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        """Return a shallow copy with `findings` appended to `input_findings`."""
        result = copy.copy(self)
        object.__setattr__(result, "input_findings", (*self.input_findings, *findings))
        return result


ColumnNames = tuple[str, ...]
GuessNumbers = list[int]


def _format_nearly_collinear(
    columns: ColumnNames, _: GuessNumbers, amplification: float, slopes: Any, response: str
) -> str:
    growth = format_number(amplification, 2)
    text = f"The cases are nearly collinear, so an error in a guess grows {growth}-fold elsewhere."
    for direction, sign in (("rises", 1), ("falls", -1)):
        pairs = zip(columns, slopes, strict=True)
        if terms := [f"{name} ({format_number(slope)} a unit)" for name, slope in pairs if slope * sign > 0]:
            text += (
                f" They imply that {response} {direction} with {format_list(terms)}, "
                "against the guesses' own trend."
            )
    return text


def _format_far_from_data(
    columns: ColumnNames, guess_numbers: GuessNumbers, low: Any, high: Any, factor: float | None
) -> str:
    subject = (
        f"Guesses {format_list(guess_numbers)} have"
        if len(guess_numbers) > 1
        else f"Guess {guess_numbers[0]} has"
    )
    data_range = f"{low} to {high}" if isinstance(low, str) else format_interval(low, high)
    text = f"{subject} {columns[0]} far outside the data, which run from {data_range}."
    if factor is None:
        return text
    discrepancy = (
        f"{format_number(factor)} times too large"
        if factor > 1
        else f"{format_number(1 / factor)} times too small"
    )
    return f"{text} That looks about {discrepancy}: check the units."


def _format_disagreement(disagreement: float | None) -> str:
    return "" if disagreement is None else f" (disagreement Q₀ = {format_number(disagreement)})"


def _format_prior_mass(
    _: ColumnNames, __: GuessNumbers, mass: float, held: Any, said: Any, is_lopsided: bool
) -> str:
    mass_clause = f"the prior holds {mass:.0%} from {format_interval(*held)}"
    if said is None:
        return f"As you said, {mass_clause}."
    return f"You said {format_interval(*said)}; {mass_clause}" + (
        ", since it is symmetric about your best guess." if is_lopsided else "."
    )


def _format_tipping_point(parameter: str, value: float) -> str:
    value = float(f"{value:.2g}")
    if parameter == "robust":
        return f"Rising past a robust weight of {format_number(100 * value)}%"
    return "Rising past " + (
        f"a worth of {format_count(value, 'row')}"
        if parameter == "weight"
        else f"{parameter} = {format_number(value)}"
    )


def _format_changed_measure(columns: ColumnNames, guess_numbers: GuessNumbers, thresholds: bool) -> str:
    stale_items = [f"guess {number}" for number in guess_numbers]
    if thresholds:
        stale_items.append("the questions' thresholds")
    return (
        f"Comparisons of {columns[0]} are now in another measure. {format_list(stale_items).capitalize()} "
        "will count again when restated, or when the response is as before."
    )


def _format_changed_reading(_: ColumnNames, __: GuessNumbers, file: str, changes: Any) -> str:
    text = (
        f"These rows differ from those of {format_quoted_list([file])}, "
        "which an earlier version of Bayes Lab read."
    )
    if changes:
        return f"{text} If this is the same file, it now reads differently: {' '.join(map(str, changes))}"
    return (
        f"{text} If this is the same file, compare its columns with the formula: labels with spaces are no "
        "longer split, and letters are no longer dropped from numbers."
    )


# Each formatter takes the finding's `columns`, its guess numbers (from 1), and its `figures` as keywords.
_MESSAGE_FORMATTERS: dict[str, Callable[..., str]] = {
    # These concern the prior alone.
    "flat": lambda columns, _, cases_needed: (
        f"The prior is flat for {format_list(columns)}, so the data alone decide there. "
        f"{format_count(cases_needed, 'more case')} would fix that."
    ),
    "nearly collinear": _format_nearly_collinear,
    "overlap": lambda *_, disagreement: (
        "The guesses overlap, so they are reconciled by weighted least squares"
        f"{_format_disagreement(disagreement)}."
    ),
    "contradiction": lambda _, guess_numbers, disagreement: (
        f"The guesses contradict each other, most of all {format_list(guess_numbers)}: "
        f"no coefficients come near them all{_format_disagreement(disagreement)}."
    ),
    # These give feedback on an expert's judgements.
    "holds": _format_prior_mass,
    "lopsided": lambda _, guess_numbers, said, held, mass: (
        f"Guess {guess_numbers[0]}'s range, {format_interval(*said)}, is lopsided. "
        f"The prior is symmetric about the best guess, and holds {mass:.0%} from {format_interval(*held)}."
    ),
    "other side": lambda columns, _, probability, direction, pair: (
        f"So you give {format_natural_frequency(probability)} that {columns[0]} is {direction} with {pair}."
    ),
    "log fits better": lambda columns, _: (
        f"Your ranges reach further up than down. The log of {columns[0]} as the response would fit them "
        "better."
    ),
    "scatter": lambda *_, at, largest, least, most: (
        f"Where the average is {format_number(at, 6)}, the prior puts one case in twenty above "
        f"{format_number(largest, 4)}. "
        f"Nine times in ten, the true scatter is {least:.3f} to {most:.3f} times what that suggests."
    ),
    "scatter needed": lambda *_: (
        "The stated ranges do not count until the question about scatter is answered."
    ),
    "experts differ": lambda columns, _, about, ranges: (
        f"{format_list(columns)} disagree about {about}: their 90% ranges, "
        f"{format_list(format_interval(*bounds) for bounds in ranges)}, "
        "do not meet."
    ),
    "not pooled": lambda columns, _: (
        f"The pool does without {format_list(columns)}, whose answers do not yet fix every coefficient and "
        "the scatter."
    ),
    "not robust": lambda *_: (
        "The robust part waits until the guesses fix every coefficient, and a and b are set."
    ),
    "prior suffices": lambda *_: "The prior alone already meets the criterion, so a small study would too.",
    "pool estimated": lambda *_: (
        "The pool's weights rest on the sampler too, and the stated errors leave that out."
    ),
    # These compare the prior with the data.
    "far from the data": _format_far_from_data,
    "guess in conflict": lambda _, guess_numbers, guess, data, p_value: (
        f"The data contradict guess {guess_numbers[0]}: it says {format_number(guess)}, "
        f"and they say {format_number(data)} (p = {format_number(p_value, 2)})."
    ),
    "noise in conflict": lambda *_, guess, data, p_value: (
        f"The data contradict the noise guess: it says σ = {format_number(guess)}, "
        f"and they say {format_number(data)} (p = {format_number(p_value, 2)})."
    ),
    "interval tips": lambda columns, _, parameter, at, excludes_zero: (
        f"{_format_tipping_point(parameter, at)}, the interval for {columns[0]} starts to "
        f"{'exclude' if excludes_zero else 'include'} zero."
    ),
    "answer tips": lambda columns, _, parameter, at, threshold, side, is_clear: (
        f"{_format_tipping_point(parameter, at)}, the interval for {columns[0]} "
        f"{'comes to lie' if is_clear else 'no longer lies'} wholly {side} {format_number(threshold, 6)}."
    ),
    "best model tips": lambda *_, parameter, at, before, after: (
        f"{_format_tipping_point(parameter, at)}, the best model changes "
        f"from {format_model_name(before)} to {format_model_name(after)}."
    ),
    # These concern a fit or a model comparison.
    "perfect fit": lambda *_: (
        "The model fits every row exactly, so σ² is zero and the intervals have no width. Check that no "
        "predictor is the response in disguise, or give a and b an opinion on the noise."
    ),
    "scores unscaled": lambda columns, _: (
        f"Some responses are zero, so scores are of {columns[0]}, and do not compare across scales."
    ),
    "unidentified": lambda *_, count: (
        f"{format_count(count, 'model')} cannot be identified (collinear columns, or too few rows) and "
        f"{'has' if count == 1 else 'have'} probability zero."
    ),
    "unidentified, not counted": lambda *_: (
        "Some models cannot be identified and have probability zero; the sampler passes them by."
    ),
    "upper bounds": lambda *_: (
        "No model was met often, so single models' probabilities are only upper bounds."
    ),
    "prior estimated": lambda *_: (
        "Heredity links too many terms to count exactly, so prior probabilities are estimates."
    ),
    "weak": lambda *_, is_replaced: (
        "The weak prior takes its scale from the responses."
        + (" Models use the g-prior." if is_replaced else "")
    ),
    "weak Bayes factors": lambda *_: (
        "Bayes factors under the weak prior depend on its arbitrary width. Compare models under a g-prior."
    ),
    "g-prior instead": lambda *_, fixed, coefficients: (
        f"Your guesses fix {f'only {fixed}' if fixed else 'none'} of the "
        f"{format_count(coefficients, 'coefficient')}, "
        "so models use the g-prior."
    ),
    # These concern a comparison of two fits.
    "other responses": lambda columns, _: (
        f"One fit is of {columns[0]} and the other of {columns[1]}, so their scores are not compared."
    ),
    "scored on other rows": lambda *_, counts, shared: (
        f"The fits are scored on different rows ({counts[0]:,} and {counts[1]:,}, with {shared:,} in "
        "common), "
        "so their scores are not compared."
    ),
    "other scales": lambda columns, _: (
        f"Some responses are zero, so the log scores of {columns[0]} and {columns[1]} are not compared."
    ),
    "rows unscored": lambda *_, count: (
        f"The scores do without {format_count(count, 'row')} that a fit cannot predict from the others."
    ),
    "test rows outside": lambda *_, count, total, is_excluded: (
        f"{count:,} of the {format_count(total, 'test row')} {'falls' if count == 1 else 'fall'} "
        f"outside the row filters, and {'is' if count == 1 else 'are'} "
        f"{'left out' if is_excluded else 'still scored'}."
    ),
    "test rows unfiltered": lambda columns, _: (
        f"The test rows have no usable {format_quoted_list(columns)}, "
        "so it is not known which pass its filter."
    ),
    "test rows unshared": lambda *_, count: (
        f"Both fits do without {format_count(count, 'test row')} that one of them lacks a value for."
    ),
    # These report the effects of editing a scenario.
    "stated otherwise": _format_changed_measure,
    "weights removed": lambda columns, _: (
        f"The rows are no longer weighted by {format_quoted_list(columns)}."
    ),
    "filters set aside": lambda *_, filters: (
        f"{format_count(len(filters), 'filter no longer fits', 'filters no longer fit')}, and "
        f"{'is' if len(filters) == 1 else 'are'} set aside: {'; '.join(filters)}."
    ),
    "unfinished": lambda _, guess_numbers: (
        (
            f"Guesses {format_list(guess_numbers)} are"
            if len(guess_numbers) > 1
            else f"Guess {guess_numbers[0]} is"
        )
        + " unfinished, and left out."
    ),
    "switched off": lambda _, guess_numbers: (
        (
            f"Guesses {format_list(guess_numbers)} are"
            if len(guess_numbers) > 1
            else f"Guess {guess_numbers[0]} is"
        )
        + " switched off, and left out."
    ),
    "all switched off": lambda *_: "The guesses, a and b are switched off, and left out.",
    "settings restored": lambda *_: "The model and the rows are as you left them for these data.",
    "other rows": lambda *_, file: (
        f"These rows differ from those of {format_quoted_list([file])}, for which the scenario was made."
    ),
    "reads differently": _format_changed_reading,
    "read again": lambda *_, file, changes: (
        f"{format_quoted_list([file])} now reads differently than when this work was saved. "
        f"{' '.join(map(str, changes))}"
    ),
    "prior off": lambda *_: (
        "New data start with the noninformative prior. Your guesses are kept, switched off."
    ),
    "formula replaced": lambda *_, formula, cause: f"The formula {formula} does not fit these data. {cause}",
    "set aside": lambda columns, _: (
        f"The prior about {format_quoted_list(columns)} is set aside. Nothing is lost."
    ),
    "taken back": lambda columns, _: f"Your earlier prior about {format_quoted_list(columns)} is back.",
    "matched": lambda *_, pairs: (
        f"In these data, {format_list(f'{old!r} is {new!r}' for old, new in pairs)}."
    ),
    "level gone": lambda columns, guess_numbers, level: (
        f"{format_quoted_list(columns)} has no category {format_quoted_list([level])} now, so "
        + (
            f"guesses {format_list(guess_numbers)} wait"
            if len(guess_numbers) > 1
            else f"guess {guess_numbers[0]} waits"
        )
        + " for another."
    ),
    "reference dropped": lambda columns, _, level: (
        f"{format_quoted_list(columns)} has no category {format_quoted_list([level])}, "
        "so its first is now the reference."
    ),
    "rows put back": lambda *_: "The rows that you left out were those of another file, so all rows count.",
    "cases removed": lambda *_, file: f"The rows of {format_quoted_list([file])} went with the earlier data.",
    "noise rescaled": lambda columns, _: (
        f"b was derived again for {columns[0]}, from the largest realistic value."
    ),
    "noise dropped": lambda columns, _: f"b does not carry over to {columns[0]}. State the noise again.",
    "values needed": lambda columns, guess_numbers: (
        f"{format_count(len(guess_numbers), 'guess needs', 'guesses need')} "
        f"a value for {format_list(columns)} to count."
    ),
    "terms removed": lambda *_: "Forced terms and listed models that the formula no longer has were removed.",
}
