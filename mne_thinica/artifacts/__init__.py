"""Finding, judging and removing artifacts."""
