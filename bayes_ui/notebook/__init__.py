"""The notebook API provides the app's charts as Altair charts, and launches the app from Python.

Each chart's subtitle is the caption that the app shows with it. docs/guides/notebooks.md has examples.
"""

from bayes_ui.notebook.app_launcher import App, open_app, save_lesson
from bayes_ui.notebook.notebook_charts import (
    assurance,
    coefficients,
    densities,
    inclusion,
    models,
    picture,
    question,
    sensitivity,
)

__all__ = [
    "App",
    "assurance",
    "coefficients",
    "densities",
    "inclusion",
    "models",
    "open_app",
    "picture",
    "question",
    "save_lesson",
    "sensitivity",
]
