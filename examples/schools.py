"""Weight a sample of 183 California schools so that it stands for all 6,194.

The sample came from 15 districts, and its mean score for 2000 is 644, where the truth is 664.7.
Three things are known about the whole population: how many schools there are of each type, how
many met their school-wide growth target, and the total of their scores for 1999. The weights that
meet those facts, and otherwise stay closest to the design weights, put the mean at 664.0.

This script prints the report and saves it as schools.html in the current folder.
"""

from pathlib import Path

import leastsurprise as ls

DATA = Path(__file__).parent / "data"
SCORE = "mean(api00)"
TRUTH = 664.7

sample = ls.Discrete(ls.read(DATA / "schools.csv"), weights="pw")
weighted = sample.update(ls.read_margins(DATA / "school_margins.csv"), "total(api99) = 3914069")

report = weighted.report().with_title("California schools, weighted to the population")
report = report.with_stats({SCORE: weighted.stat(SCORE)})
Path("schools.html").write_text(report.to_html(), encoding="utf-8")

print(f"{report}\n")
print(f"Mean score with the design weights: {sample.stat(SCORE):.1f}")
print(f"Mean score with the new weights:    {weighted.stat(SCORE):.1f}")
print(f"Mean score of all schools:          {TRUTH:.1f}")
