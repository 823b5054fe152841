"""A plain summary becomes text, HTML and plots."""
