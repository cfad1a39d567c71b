"""Serves clients of revision 2026-07-28, whose requests each stand alone."""
