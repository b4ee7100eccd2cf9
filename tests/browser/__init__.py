"""These tests drive the app in a real browser."""
