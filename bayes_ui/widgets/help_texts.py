"""These help texts and the glossary explain each control and symbol in plain language."""

import re
from html import escape

# The keys are widget ids without their trailing numbers.
_CONTROL_HELP = {
    "guess": "What you expect on average for cases like this one, before seeing the data.",
    "d": "How unsure you are of this guess. It counts as 1/d rows of data, so a larger d is a weaker guess.",
    "worth": "Makes all the guesses stronger or weaker together: how many rows of data they count as.",
    "a": "How sure you are of the noise, the scatter of single rows. That opinion counts as 2a rows.",
    "b": "How large you expect the noise to be: its standard deviation σ is about √(b/a).",
    "level": "How much probability each band and interval holds.",
    "use": "Untick this to leave the guess out, without losing it.",
    "case": "The case that this is about, in the data's own units.",
    "remove": "Takes this away. Undo brings it back.",
    "add": "Adds a case, for you to fill in.",
    "flat": "Sets all your guesses aside. The intervals are then those of least squares.",
    "weak": "Sets your guesses aside for a proper prior that says little. It is scaled to the responses.",
    "add slope": "Adds a guess about what a change in one predictor does, for you to fill in.",
    "baseline": "What the case is compared with. Empty it if this predictor is the same in both.",
    "swap cases": "Compares the two cases the other way round. Any answers are turned with them.",
    "also": "Lets the two cases differ in another predictor too.",
    "ask": "Adds questions about this to the list.",
    "side": "Which side of the threshold you want the chance of.",
    "mark": "The threshold, such as the least difference that would matter.",
    "leads": "Keeps this in view on Explore. It then leads the report, and Check follows it.",
    "unask": "Takes this away. Undo brings it back.",
    "no questions": "Takes them all away. Undo brings them back.",
    "question page": "Which questions are listed.",
    "weights": "A row of twice the weight has half the variance, as a mean of twice as many does.",
    "filter": "Uses only the rows with certain values in one column.",
    "pin": "Keeps this formula, prior and choice of rows, to compare with whatever you change.",
    "no noise": "Sets a and b to zero, for no opinion on the noise.",
    "along": "The predictor on the horizontal axis.",
    "by": "Draws a line for each group of this predictor.",
    "held": "The picture is of cases with this value. Rows and guesses are moved to it by the data's slopes.",
    "handle": "Drag up or down to change this guess.",
    "low end": "An end of the guess's 90% range. Drag it in to be surer, or out to be less sure.",
    "high end": "An end of the guess's 90% range. Drag it in to be surer, or out to be less sure.",
    "new guess": "Click to add a guess here.",
    "example": "Opens a ready study. Your own work is kept.",
    "guess page": "Which guesses are listed.",
    "presented control": "Which number the large slider moves.",
    "least": "You would be astonished if the truth were below this.",
    "most": "You would be astonished if the truth were above this.",
    "best": "The truth is as likely to be above this as below it.",
    "low": "The low end of your range for the truth.",
    "high": "The high end of your range for the truth.",
    "largest": "Only one single case in twenty would be higher.",
    "robust": "The chance that the guesses are simply wrong. With some, the data can overrule them.",
    "expert weight": "This expert's say in the pool, against the others'. The data then move it.",
    "speaker": "Whose answers are open. Nobody else's are shown with them.",
    "target": "The chance of success that the study should have.",
    "g": "How vague the prior for comparing models is. A larger g favours smaller models.",
    "scale": "How vague the prior for comparing models is. A larger scale favours smaller models.",
    "inclusion": "How likely each term is to matter, before seeing the data.",
    "own data": "Gives this lesson on the data and the model that you have open.",
    "new lesson": "Starts a lesson on the data and the prior that you have open.",
    "step control": "The number that this step's slider moves.",
    "step low": "Where the slider begins. Leave it empty for a range that suits the data.",
    "step high": "Where the slider ends. Leave it empty for a range that suits the data.",
    "step start": "Where the slider stands at first. Leave it empty for the scenario's own value.",
    "hold": "Gives another number a value of its own in this step, such as a robust part.",
    "step prediction": "The class sees this and the first frame. Nothing moves until you show them.",
    "delete lesson": "Undo brings it back.",
    "threshold": "Gives the chance that a new case's response is above this.",
}
_GLOSSARY_ENTRIES = {
    "Prior": "What your guesses say by themselves.",
    "Data alone": "What the rows say by themselves: least squares.",
    "Posterior": "What to believe given both. It leans to whichever is surer.",
    "◆ and its whisker": "A guess, with the range in which you put the true average nine times in ten.",
    "d": _CONTROL_HELP["d"],
    "σ": "The noise: how far single rows typically lie from the line. σ₀ is what you expect it to be.",
    "a": _CONTROL_HELP["a"],
    "b": _CONTROL_HELP["b"],
    "t, df": "The prior's shape. The fewer its degrees of freedom, 2a, the wider it is.",
    "Coefficient": "What one more unit of a predictor adds, or what a group adds over the first.",
    "Intercept": "The average where every predictor is zero, which may be far from any real case.",
    "Models": "Each keeps some of the terms. It is probable if it and the prior foresaw the data well.",
    "Robust part": _CONTROL_HELP["robust"],
}


def get_help_text(name: str) -> str:
    """Return the help text of the widget `name`, or an empty string if it has none."""
    if re.fullmatch(r".* by \d+", name):
        return "Which of them are drawn."
    return _CONTROL_HELP.get(re.sub(r"( \d+)+$", "", name), "")


GLOSSARY_HTML = (
    '<details class="glossary"><summary>What do these mean?</summary><dl>'
    + "".join(
        f"<dt>{escape(term)}</dt><dd>{escape(definition)}</dd>"
        for term, definition in _GLOSSARY_ENTRIES.items()
    )
    + "</dl></details>"
)
