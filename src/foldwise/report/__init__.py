"""Charts, HTML and terminal text."""
