"""Trials, calendars and parameter coordinates."""
