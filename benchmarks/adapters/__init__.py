"""One file a tool. Each function takes a problem and returns the call to time.

Tools are imported inside the functions, so that a missing one spoils only its own rows.
"""

# leastsurprise meets each fact to this many standard deviations. Peers that have a tolerance get
# the same number; theirs is relative to the share, which is about as strict.
TOLERANCE = 1e-9
