"""Charts are drawn from arrays with Altair, without computing statistics or importing Streamlit."""
