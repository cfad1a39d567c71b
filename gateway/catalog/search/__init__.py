"""Answers `search_tools`, and learns from the calls that follow. The only user of `index`."""
