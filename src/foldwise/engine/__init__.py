"""Schemes, block moments, selection, diagnostics and performance."""
