"""A die averages 4 instead of 3.5. What should you believe about each face?

Choose the q₁ … q₆ of greatest entropy that sum to 1 and have mean 4. The Lagrangian is

    L = −Σ qₓ log qₓ + α (Σ qₓ − 1) + λ (Σ x qₓ − 4)

and ∂L/∂qₓ = −log qₓ − 1 + α + λx = 0 gives qₓ ∝ exp(λx) = rˣ, with r = exp(λ). The mean is 4 when
Σ (x − 4) rˣ = 0. Divided by r, that is the polynomial

    2r⁵ + r⁴ − r² − 2r − 3 = 0

Its coefficients change sign once, so by Descartes' rule it has exactly one positive root.

This script finds the root, asks leastsurprise the same question, and saves both histograms, fair
and loaded, as die.png in the current folder.
"""

import numpy as np

import leastsurprise as ls

faces = np.arange(1, 7)

roots = np.roots((faces - 4)[::-1])  # highest power first
(r,) = roots[np.isreal(roots) & (roots.real > 0)].real
by_hand = r**faces / np.sum(r**faces)

die = ls.Discrete(range(1, 7)).update("mean(x) = 4")

print(f"By hand:     r = {r:.6f}, so lambda = log r = {np.log(r):.6f}")
print(f"The library: lambda = {die.multipliers['mean(x) = 4']:.6f}\n")
print("face   by hand   library")
for face, mine, theirs in zip(faces, by_hand, die.probabilities):
    print(f"{face:4}  {mine:.6f}  {theirs:.6f}")
print(f"\n{die.report()}")

die.plot().savefig("die.png")
