"""What asv runs, and the data sets and cases that it shares with the peer comparison."""
