"""The applications. The SVM and stochastic descent are sequential, and have no peer in PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from torch_peers import Work, uniform_pairs

ROUNDS = 50


def grouped_samples(rows: int, features: int) -> Any:
    groups = uniform_pairs(1, 10 * features)[0].view(10, features)
    noise = uniform_pairs(2, rows * features)[0].view(rows, features)
    return 0.2 * groups[torch.arange(rows) % 10] + 0.8 * noise


def patterned_counts(rows: int, features: int, classes: int) -> tuple[Any, Any]:
    i, j = torch.arange(rows), torch.arange(features)
    return (torch.outer((i * i + 7) % 8191, j * j + 3) % 8191 % 8).float(), i % classes


def sums_by_label(x: Any, labels: Any, count: int) -> tuple[Any, Any]:
    members = (labels == torch.arange(count, device=x.device)[:, None]).float()
    return members @ x, members.sum(1, keepdim=True)


def kmeans(rows: int, features: int, clusters: int = 64) -> Work:
    x = grouped_samples(rows, features)

    def nearest(centres: Any) -> Any:
        return torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)

    def fit() -> Any:
        labels = nearest(x[:clusters])
        for _ in range(ROUNDS):
            centres = torch.div(*sums_by_label(x, labels, clusters))
            labels, before = nearest(centres), labels
            if labels.equal(before):
                break
        return (x - centres[labels]).square().sum()

    return Work(fit, "result")


def rbm_epoch(visible: int, hidden: int, batch: int, rows: int = 10240) -> Work:
    x = grouped_samples(rows, visible)

    def fit() -> None:
        weights = x.new_empty(visible, hidden).normal_(0, 0.1)
        a, b = x.new_zeros(visible), x.new_zeros(hidden)
        optimizer = torch.optim.SGD([weights, a, b], lr=0.1, momentum=0.5, fused=True)
        for data in x[torch.randperm(rows, device=x.device)].split(batch):
            up = torch.addmm(b, data, weights).sigmoid_()
            down = torch.addmm(a, up.bernoulli(), weights.T).sigmoid_()
            again = torch.addmm(b, down, weights).sigmoid_()
            weights.grad = (down.T @ again - data.T @ up).float() / batch + 2e-4 * weights
            a.grad, b.grad = (down - data).mean(0).float(), (again - up).mean(0).float()
            optimizer.step()

    return Work(fit, flops=10.0 * rows * visible * hidden)


def lbp_grid(side: int = 512, states: int = 5) -> Work:
    v, levels = torch.arange(side * side), torch.arange(states)
    noise = 4 * ((v * v % 1000003 * 2654435761 % 2**32).double() / 2**32 - 0.5)
    seen = (v // side // 64 + v % side // 96) % states + noise
    unary = (-((seen - levels[:, None]) ** 2) / 4).exp().float().view(states, side, side)
    table = (-(levels[:, None] - levels).abs()).exp()

    def run() -> Any:
        # From above, below, the left and the right.
        heard = unary.new_ones(4, states, side, side)
        for _ in range(ROUNDS):
            told = (table @ (unary * heard.prod(0) / heard).flatten(2)).view_as(heard)
            told /= told.sum(1, keepdim=True)
            heard[0, :, 1:], heard[1, :, :-1] = told[1, :, :-1], told[0, :, 1:]
            heard[2, ..., 1:], heard[3, ..., :-1] = told[3, ..., :-1], told[2, ..., 1:]
        beliefs = unary * heard.prod(0)
        return (beliefs / beliefs.sum(0)).square().sum(0).mean()

    return Work(run, "result")


def gda(rows: int, features: int, classes: int) -> Work:
    x, labels = patterned_counts(rows, features, classes)

    def fit() -> Any:
        means = torch.div(*sums_by_label(x, labels, classes))
        centred = x - means[labels]
        factor = torch.linalg.cholesky_ex((centred.T @ centred).double() / rows).L
        return torch.cholesky_solve(means.T.double(), factor)

    return Work(fit)


def gda_slides(rows: int, features: int, classes: int) -> Work:
    x, labels = patterned_counts(rows, features, classes)

    def scatter() -> Any:
        centred = x - x[labels.clamp(max=1)]
        return (centred.T @ centred).sum(dtype=torch.float64)

    return Work(scatter, "result")


def naive_bayes(likelihood: str, rows: int, features: int, classes: int) -> Work:
    x, labels = patterned_counts(rows, features, classes)

    def fit() -> Any:
        sums, counts = sums_by_label(x, labels, classes)
        if likelihood == "multinomial":
            return ((sums + 1) / (sums + 1).sum(1, keepdim=True)).log()
        return sums_by_label((x - (sums / counts)[labels]).square_(), labels, classes)[0] / counts

    return Work(fit)


def batch_gradient(rows: int, features: int, classes: int) -> Work:
    x, labels = patterned_counts(rows, features, classes)

    def descend() -> Any:
        theta = x.new_zeros(features)
        for _ in range(10):
            theta.addmv_(x.T, labels - x @ theta, alpha=1e-9)
        return theta.norm()

    return Work(descend, "result")


SIZES = r"/(\d+)/(\d+)/(\d+)"
PEERS = {
    r"kmeans_rounds/(\d+)/(\d+)/\d": kmeans,
    r"rbm_epoch\w*" + SIZES: rbm_epoch,
    "lbp_grid": lbp_grid,
    "gda_fit" + SIZES: gda,
    "gda_slides" + SIZES: gda_slides,
    r"naive_bayes_fit/(\w+)" + SIZES: naive_bayes,
    "gradient_passes/batch" + SIZES: batch_gradient,
}
