"""Tests of perf/scaling. The last needs the `native` preset built."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "perf/scaling"))

import launch  # noqa: E402
import plan  # noqa: E402
import projection  # noqa: E402
import report  # noqa: E402

BASE = plan.Problem(height=64, width=32, batch=8, steps=12)


def problems(strand, mode):
    return [run.problem for run in plan.plan_study(strand, mode, [2, 8], [3], BASE)]


def record(ranks, seconds, flop_count, host="node"):
    spread = {"min": 0.1, "mean": 0.2, "max": 0.3}
    return {
        **{"kind": "run", "strand": "neuro", "mode": "weak", "preset": "native", "commit": "abc"},
        **{"ranks": ranks, "threads": 2, "seconds": seconds, "flop_count": flop_count},
        "byte_count": flop_count / 10,
        "machine": {"host": host, "processor": host},
        "ceilings": {"flops": 1e11, "bytes_per_second": 1e10},
        "phases": dict.fromkeys(report.PHASES, spread),
    }


class ScalingTest(unittest.TestCase):
    def test_modes_grow_what_they_should(self):
        self.assertEqual(problems("neuro", "strong"), [BASE, BASE])
        self.assertEqual(problems("neuro", "weak")[1], plan.Problem(256, 32, 8, 12))
        self.assertEqual(problems("kmeans", "weak")[1], plan.Problem(64, 32, 32, 12))
        self.assertEqual(problems("circuit", "batch")[1], plan.Problem(64, 32, 32, 3))
        with self.assertRaisesRegex(ValueError, "each of 9 ranks"):
            plan.plan_study("neuro", "batch", [9], [1], BASE)

    def test_a_slurm_script_binds_and_runs_from_an_awkward_folder(self):
        with tempfile.TemporaryDirectory(prefix="a b$x'") as name:
            folder = Path(name)
            run = plan.Run("neuro", "strong", ranks=10, threads=16, problem=BASE)
            study = launch.Study(folder / "plait", "knl", "abc; false", folder)
            script = launch.slurm_script(study, run, 68, ["--time=10"])
            for line in ("--nodes=3", "--ntasks-per-node=4", "--cpus-per-task=16", "--time=10"):
                self.assertIn(f"#SBATCH {line}\n", script)
            echo = 'srun() { printf "%s\\n" "$OMP_NUM_THREADS" "$@"; }\n'
            subprocess.run(["bash", "-c", echo + script], check=True)
            words = study.result_file(run).read_text().splitlines()
            binding = ["16", "--cpus-per-task=16", "--cpu-bind=cores"]
            self.assertEqual(words, binding + study.command(run))

    def test_measures_of_a_weak_study(self):
        base, larger = record(1, 2.0, 1e9), record(4, 2.5, 4e9)
        self.assertAlmostEqual(report.speed_up(larger, base), 3.2)
        self.assertAlmostEqual(report.efficiency(larger, base), 0.8)
        self.assertAlmostEqual(report.cost_factor(larger, base), 1.25)

    def test_names_stay_text_in_the_page(self):
        page = report.page([record(1, 2.0, 1e9, host="<script>x</script>")])
        self.assertNotIn("<script>", page)
        self.assertIn("&lt;script&gt;", page)

    def test_the_network_model(self):
        counts = {
            "flop_count": 1e9,
            "halo_wait": {"messages": 8, "bytes": 1e6},
            "all_reduce": {"messages": 1, "bytes": 4e6},
        }
        seconds = projection.seconds_on(counts, 4, 1e12, projection.Network(1e-6, 1e9))
        self.assertAlmostEqual(seconds, 1e-3 + (8e-6 + 1e-3) + (4e-6 + 6e-3))

    def test_a_study_from_plan_to_page(self):
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        with tempfile.TemporaryDirectory() as folder:

            def scaling(*words):
                command = [sys.executable, ROOT / "perf/scaling", *words]
                subprocess.run(command, check=True, env={**os.environ, **as_root})

            launcher = "--launcher=mpirun --oversubscribe -n {ranks}"
            sizes = ["--height=64", "--width=64", "--steps=1"]
            scaling("run", "neuro", "--ranks=1,2", launcher, *sizes, f"--folder={folder}")
            scaling("project", f"--folder={folder}")
            scaling("report", folder)
            model = json.loads(Path(folder, "native-projection.json").read_text())
            self.assertEqual(model["points"][-1]["nodes"], 8192)
            captions = re.findall(
                "<figcaption>([A-Za-z-]+)", Path(folder, "report.html").read_text()
            )
            self.assertEqual(captions[:4], ["Speed-up", "Efficiency", "Cost", "Roofline"])
