"""What a table says of each column: its forecast Sharpe ratio, and the test of an edge."""
