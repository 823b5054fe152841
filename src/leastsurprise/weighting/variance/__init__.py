"""How much a weighted estimate would vary between samples, given that each is weighted anew."""
