"""The 28 × 28 quad-graph circuits against cirkit, on parameters converted from cirkit's."""

from __future__ import annotations

import itertools
import math
import runpy
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness import Bench, Case, Measurement, best_time, fashion_mnist, in_own_process

CONVERTER = Path(__file__).resolve().parents[2] / "apps" / "scripts" / "from_cirkit.py"


@dataclass(frozen=True)
class Workload:
    layer: str
    batch: int
    batches: int
    units: int = 64

    @property
    def weights(self) -> int:
        """In the sum layers, the root's apart."""
        return 1558 * self.units**3 if self.layer == "tucker" else 3120 * self.units**2

    @property
    def flops(self) -> float:
        return 2.0 * self.weights * self.batch


def cirkit_circuit(work: Workload, threads: int) -> tuple[Any, Any, Any]:
    """The symbolic circuit, its context and its compiled form, the same in every process."""
    import torch
    from cirkit.backend.torch import semiring
    from cirkit.pipeline import PipelineContext
    from cirkit.templates import data_modalities, utils

    # cirkit 0.3.1 raises the logarithm of every product to -708, far above an image's.
    semiring.LOG_CLAMP_MIN = -math.inf
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    symbolic = data_modalities.image_data(
        (1, 28, 28),
        region_graph="quad-graph",
        input_layer="categorical",
        num_input_units=work.units,
        sum_product_layer=work.layer,
        num_sum_units=work.units,
        sum_weight_param=utils.Parameterization(activation="softmax", initialization="normal"),
    )
    context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
    return symbolic, context, context.compile(symbolic)


def cirkit_batches(work: Workload) -> Any:
    import torch

    images = fashion_mnist("t10k")[0][: work.batch * work.batches]
    return torch.from_numpy(images.astype("int64")).split(work.batch)


def convert(work: Workload, threads: int, path: Path) -> Measurement:
    symbolic, context, _ = cirkit_circuit(work, threads)
    runpy.run_path(str(CONVERTER))["save_for_plait"](symbolic, context, path, (1, 28, 28))
    return Measurement(0)


def cirkit_forward(work: Workload, threads: int, activate_first: bool) -> Measurement:
    import torch

    circuit = cirkit_circuit(work, threads)[2]
    batches = cirkit_batches(work)
    with torch.inference_mode():
        for layer in circuit.layers if activate_first else []:
            for parameter in layer.params.values():
                parameter.forward = partial(lambda value: value, parameter())
        result = torch.cat([circuit(batch) for batch in batches]).double().mean().item()
        return Measurement(best_time(lambda: circuit(batches[0]), 2), result)


def cirkit_adam(work: Workload, threads: int) -> Measurement:
    import torch

    circuit = cirkit_circuit(work, threads)[2]
    optimizer = torch.optim.Adam(circuit.parameters(), lr=0.01)
    batches = cirkit_batches(work)
    times = []
    for batch in batches:
        start = time.perf_counter()
        optimizer.zero_grad()
        (-circuit(batch).mean()).backward()
        optimizer.step()
        times.append(time.perf_counter() - start)
    with torch.inference_mode():
        result = torch.cat([circuit(batch) for batch in batches]).double().mean().item()
    return Measurement(min(times), result)


def plait_batch(bench: Bench, work: Workload, command: str, *flags: object) -> Measurement:
    """The mean time of one batch."""
    model = bench.file(f"circuit-{work.layer}-{work.units}.h5")
    if not model.exists():
        in_own_process(convert, work, bench.threads, model)
    data = bench.array_file("fashion-test-pixels.npy", lambda: fashion_mnist("t10k")[0])
    sizes = ["--batch", work.batch, "--rows", work.batch * work.batches]
    words = ["circuit", command, "--model", model, "--data", data, *sizes, *flags]
    whole = bench.measure(*words, result="mean_log_likelihood")
    return replace(whole, seconds=whole.seconds / work.batches)


def forward_cases(bench: Bench) -> Iterator[Case]:
    for work, ratio, memory in [
        (Workload("tucker", 128, 1), 5, 2.2),
        (Workload("tucker", 1, 4), 12, None),
        (Workload("cp", 128, 8), 8, None),
    ]:
        peer = partial(in_own_process, cirkit_forward, work, bench.threads)
        case = Case(
            f"{work.layer} forward, batch {work.batch}",
            partial(plait_batch, bench, work, "eval"),
            flops=work.flops,
            bytes_read=4.0 * work.weights,
            tolerance=1e-5,
        )
        yield replace(
            case,
            peers={"cirkit": partial(peer, False)},
            required_ratio=ratio,
            memory_limit_gib=memory,
        )
        yield replace(
            case,
            name=f"{case.name}, bf16",
            plait=partial(plait_batch, bench, work, "eval", "--multiply", "bf16"),
            bytes_read=2.0 * work.weights,
            memory_limit_gib=0.98 if work.layer == "tucker" else None,
        )
        yield replace(
            case, name=f"{case.name}, activated beforehand", peers={"cirkit": partial(peer, True)}
        )
        plainer = {"plain": ["--no-fold", "--no-optimize"], "folded only": ["--no-optimize"]}
        for name, flags in plainer.items() if work.batch > 1 else []:
            run = partial(plait_batch, bench, work, "eval", *flags)
            yield replace(case, name=f"{case.name}, {name}", plait=run)


def training_cases(bench: Bench) -> Iterator[Case]:
    for work, ratio, memory in [
        (Workload("cp", 256, 4), 6, 1.2),
        (Workload("tucker", 256, 2, units=32), None, None),
    ]:
        run = partial(plait_batch, bench, work, "train", "--epochs", 1, "--no-shuffle", "--quiet")
        name = f"{work.layer} with {work.units} units, batch {work.batch}"
        yield Case(
            f"Adam step, {name}",
            partial(run, "--optimizer", "adam"),
            {"cirkit": partial(in_own_process, cirkit_adam, work, bench.threads)},
            required_ratio=ratio,
            memory_limit_gib=memory,
            flops=3 * work.flops,
        )
        yield Case(
            f"Adam step, {name}, bf16",
            partial(run, "--optimizer", "adam", "--multiply", "bf16"),
            flops=3 * work.flops,
        )
        yield Case(f"EM step, {name}", partial(run, "--optimizer", "em"), flops=3 * work.flops)


def sweep_batch(bench: Bench, work: Workload, side: int, command: str) -> Measurement:
    """The mean time of one batch of the middles of pictures, with a model that Plait made."""
    model = bench.file(f"circuit-{work.layer}-{work.units}-side-{side}.h5")
    if not model.exists():
        sizes = ["--shape", f"1,{side},{side}", "--layer", work.layer, "--units", work.units]
        bench.plait("circuit", "new", *sizes, "--output", model)
    middle = slice(14 - side // 2, 14 + side // 2)
    data = bench.array_file(
        f"fashion-test-middles-{side}.npy",
        lambda: fashion_mnist("t10k")[0].reshape(-1, 28, 28)[:, middle, middle].copy(),
    )
    sizes = ["--batch", work.batch, "--rows", work.batch * work.batches]
    flags = ["--epochs", 1, "--quiet"] if command == "train" else []
    words = ["circuit", command, "--model", model, "--data", data, *sizes, *flags]
    whole = bench.measure(*words, result="mean_log_likelihood")
    return replace(whole, seconds=whole.seconds / work.batches)


def sweep_cases(bench: Bench) -> Iterator[Case]:
    """For `--against`. More units get smaller pictures, so that all models take a like time."""
    sides = {
        "cp": {16: 28, 32: 20, 64: 14, 100: 8, 256: 4},
        "tucker": {16: 12, 32: 4, 64: 4},
    }
    for layer, command in itertools.product(sides, ["eval", "train"]):
        for (units, side), batch in itertools.product(sides[layer].items(), [1, 8, 32, 256, 4096]):
            work = Workload(layer, batch, max(1, min(16, 1024 // batch)), units)
            run = partial(sweep_batch, bench, work, side, command)
            name = f"sweep, {layer} {command}, {units} units, batch {batch}"
            yield Case(name, run, in_manual=False)


def cases(bench: Bench) -> Iterator[Case]:
    yield from forward_cases(bench)
    yield from training_cases(bench)
    yield from sweep_cases(bench)
