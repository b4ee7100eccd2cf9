"""Renders the page shell and the Streamlit elements that the pages share."""
