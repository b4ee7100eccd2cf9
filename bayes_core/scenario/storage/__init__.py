"""Serialization of scenarios as files and links, and migration of earlier formats."""
