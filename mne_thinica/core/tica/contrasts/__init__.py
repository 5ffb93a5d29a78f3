"""What makes a source stand out."""
