"""Trials, calendars, parameter coordinates and file readers."""
