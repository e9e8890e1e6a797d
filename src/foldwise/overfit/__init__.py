"""Tests of whether the best of many configurations is only the luckiest."""
