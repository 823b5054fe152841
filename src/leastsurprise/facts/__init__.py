"""The language of facts: text becomes a tree, and the tree becomes statistics."""
