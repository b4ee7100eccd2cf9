"""These functions load the scripts, style sheets and templates in web/."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def read_asset(file_name: str) -> str:
    """Return the text of `file_name` in web/."""
    return (Path(__file__).parent / file_name).read_text(encoding="utf-8")


@cache
def get_scripts_digest() -> str:
    """Return a digest of all the scripts, by which an open page detects that the server was upgraded."""
    paths = sorted(Path(__file__).parent.rglob("*.js"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


@cache
def get_component(name: str) -> Any:
    """Return the Streamlit component that `name`.js implements, registering it on first use."""
    import streamlit as st  # Exports use only read_asset, and need not import Streamlit.

    return st.components.v2.component(f"bayes_{name}", js=read_asset(f"{name}.js"), isolate_styles=False)
