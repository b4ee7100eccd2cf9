"""The app's pages share the state, controls, charts, exports and launcher in this package."""
