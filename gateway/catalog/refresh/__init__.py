"""Reads the servers' lists in the background, and caches them in the database."""
