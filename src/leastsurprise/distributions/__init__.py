"""The three kinds of distribution, and the update that they share."""
