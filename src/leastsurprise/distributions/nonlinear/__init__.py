"""Facts that are not linear in the weights: spread, shape, dependence, tails and ratios.

`reduction` makes linear what it can. `descent` meets the rest by a sequence of linear problems,
`tails` moves the edges of tails between those, and `search` repeats it all from other starts
unless `convexity` proves the optimum. `conflict` words a proof that there is no answer.
"""

from leastsurprise.distributions.nonlinear.solving import solve_nonlinear

__all__ = ["solve_nonlinear"]
