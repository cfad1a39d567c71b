"""Checks and repairs what others wrote: JSON Schemas, tool definitions and arguments."""
