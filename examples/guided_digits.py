"""Train a small diffusion model on handwritten digits, and see what guidance trades away.

python examples/guided_digits.py

It needs torch and scikit-learn, and writes digits_grid.png and digits_tradeoff.png.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.svm import SVC
from torch import nn

from leastsurprise import guidance

PIXELS, DIGITS = 64, 10
NO_LABEL = DIGITS  # One network is both the conditional model and the prior.
DATA_SD = 0.75
SIGMA_MIN, SIGMA_MAX = 0.01, 20.0
GRID_GAMMAS = [0, 1, 3, 7.5]
CURVE_GAMMAS = [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 7.5]


class Denoiser(nn.Module):
    """Predict the clean image, with inputs and outputs scaled to unit variance at every noise."""

    def __init__(self, width=192, depth=3):
        super().__init__()
        self.image = nn.Linear(PIXELS, width)
        self.label = nn.Embedding(DIGITS + 1, width)
        self.level = nn.Sequential(nn.Linear(1, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.output = nn.Linear(width, PIXELS)

    def forward(self, x, sigma, labels):
        spread = (sigma**2 + DATA_SD**2).sqrt()
        context = self.label(labels) + self.level(sigma.log() / 2)
        hidden = self.image(x / spread)
        for block in self.blocks:
            hidden = hidden + block(hidden + context)
        return (DATA_SD / spread) ** 2 * x + sigma * DATA_SD / spread * self.output(hidden)


def train(images, labels, steps, batch=256):
    images, labels = torch.tensor(images, dtype=torch.float32), torch.tensor(labels)
    model = Denoiser()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(images), (batch,))
        shown = torch.where(torch.rand(batch) < 0.2, NO_LABEL, labels[rows])
        sigma = (1.4 * torch.randn(batch, 1) - 0.3).exp().clamp(SIGMA_MIN, SIGMA_MAX)
        error = (
            model(images[rows] + sigma * torch.randn(batch, PIXELS), sigma, shown) - images[rows]
        )
        loss = ((sigma**-2 + DATA_SD**-2) * error**2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model


def score_function(model, labels):
    @torch.no_grad()
    def score(x, sigma):
        noisy = torch.tensor(x, dtype=torch.float32)
        clean = model(noisy, torch.full((1, 1), sigma), torch.tensor(labels))
        return (clean.numpy() - x) / sigma**2  # Tweedie's formula

    return score


def draw(model, labels, gamma, steps):
    result = guidance.sample(
        score_function(model, np.full_like(labels, NO_LABEL)),
        score_function(model, labels),
        shape=(len(labels), PIXELS),
        gamma=gamma,
        steps=steps,
        sigma_min=SIGMA_MIN,
        sigma_max=SIGMA_MAX,
        seed=0,
    )
    return result.draws.clip(-1, 1)


def diversity(draws, real, neighbours=10):
    """The share of real digits that have a draw as near as their tenth nearest real neighbour.

    The distance between draws would not do: it counts the speckle of strong guidance as variety.
    """
    radii = np.partition(cdist(real, real), neighbours, axis=1)[:, neighbours]
    return np.mean(cdist(real, draws).min(axis=1) <= radii)


def plot_grid(drawn, path, rows=8):
    figure = Figure(figsize=(12, 2.9), layout="constrained")
    for axes, gamma in zip(figure.subplots(1, len(GRID_GAMMAS)), GRID_GAMMAS):
        tiles = drawn[gamma][: rows * DIGITS].reshape(rows, DIGITS, 8, 8)
        tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-1)
        axes.imshow(np.block([list(row) for row in tiles]), cmap="gray_r", vmin=-1, vmax=1)
        axes.set_title(f"γ = {gamma}")
        axes.set_axis_off()
    figure.get_layout_engine().set(wspace=0.1)
    figure.suptitle("Each column asks for one digit, 0 to 9")
    figure.savefig(path, dpi=130)


def plot_tradeoff(points, path):
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points.values()), marker="o")
    for gamma in GRID_GAMMAS:
        offset = (7, -4) if gamma <= 1 else (-14, 8)
        axes.annotate(f"γ = {gamma}", points[gamma], xytext=offset, textcoords="offset points")
    axes.set_xlabel("Diversity: share of the real digits with a draw nearby")
    axes.set_ylabel("Accuracy: share read as the digit asked for")
    axes.margins(0.12)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--training-steps", type=int, default=5000)
    parser.add_argument("--sampling-steps", type=int, default=120)
    parser.add_argument("--folder", type=Path, default=Path(), help="where the pictures go")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)

    images, labels = load_digits(return_X_y=True)
    images = images / 8 - 1
    torch.manual_seed(0)
    model = train(images, labels, args.training_steps)
    reader = SVC().fit(images, labels)

    asked = np.tile(np.arange(DIGITS), 50)
    drawn = {gamma: draw(model, asked, gamma, args.sampling_steps) for gamma in CURVE_GAMMAS}
    points = {gamma: (diversity(x, images), reader.score(x, asked)) for gamma, x in drawn.items()}
    print("gamma  accuracy  diversity")
    for gamma, (spread, accuracy) in points.items():
        print(f"{gamma:5} {accuracy:9.1%} {spread:10.1%}")
    plot_grid(drawn, args.folder / "digits_grid.png")
    plot_tradeoff(points, args.folder / "digits_tradeoff.png")


if __name__ == "__main__":
    main()
