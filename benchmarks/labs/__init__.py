"""Real recordings as other labs would have made them, with their truth, from a seed."""
