"""From MNE objects to arrays, and the only use of private names of MNE."""
