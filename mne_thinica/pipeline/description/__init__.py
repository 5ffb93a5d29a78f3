"""What each component is: in numbers for a table, and in words."""
