"""Writing a recording in one of four formats, without losing what the format cannot hold."""
