"""Configures the Bayes Lab app and its page navigation."""

import streamlit as st

from bayes_ui.server import process_settings, routes

PAGES = ("explore", "data", "elicit", "models", "predict", "check", "lectures")


def main() -> None:
    """Configure the page, register the navigation and run the selected page."""
    # The import is deferred so that the server responds while the statistical libraries load.
    from bayes_ui.layout import page_shell

    st.set_page_config(page_title="Bayes Lab", page_icon="📈", layout="wide")
    pages = st.session_state["pages"] = st.session_state.get("pages") or [
        st.Page(f"pages/{name}.py", title=name.title(), default=name == PAGES[0]) for name in PAGES
    ]
    # Streamlit's page links render on every rerun, which drops a quarter of the frames during a drag.
    page_shell.run_page(st.navigation(pages, position="hidden"), pages)


# A callable entry point stops a fresh server from routing a deep link straight into pages/.
app = st.App(
    main, lifespan=process_settings.lifespan, routes=routes.ROUTES, middleware=process_settings.MIDDLEWARE
)
