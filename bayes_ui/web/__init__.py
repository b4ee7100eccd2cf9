"""The web package holds the app's JavaScript, CSS and HTML templates."""
