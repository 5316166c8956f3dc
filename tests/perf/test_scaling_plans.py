"""What a study plans, and the Slurm scripts that it writes. tests/slurm-check runs such scripts."""

import unittest
from pathlib import Path

from scaling_support import InFolder

# isort: split
import plan

BASE = plan.Problem(height=64, width=32, batch=8, steps=12)


def problems(strand, mode):
    return [run.problem for run in plan.plan_workload(strand, mode, [2, 8], [3], BASE)]


def command_lines(line, mode, **sizes):
    runs = plan.plan_command(line.split(), None, mode, [2, 8], [3], sizes)
    return [" ".join(run.arguments(Path("own"))) for run in runs]


class Plans(unittest.TestCase):
    def test_modes_grow_what_they_should(self):
        self.assertEqual(problems("neuro", "strong"), [BASE, BASE])
        self.assertEqual(problems("neuro", "weak")[1], plan.Problem(256, 32, 8, 12))
        self.assertEqual(problems("kmeans", "weak")[1], plan.Problem(64, 32, 32, 12))
        self.assertEqual(problems("circuit", "batch")[1], plan.Problem(64, 32, 32, 3))
        with self.assertRaisesRegex(ValueError, "each of 9 ranks"):
            plan.plan_workload("neuro", "batch", [9], [1], BASE)

    def test_placeholders_grow_only_in_weak_scaling(self):
        line = "ml {n} {s} x{cores:03d} {ranks}x{threads} {run}.h5 {{n}}"
        sizes = {"n": plan.Size(100), "s": plan.Size(10, 0.5)}
        self.assertEqual(
            command_lines(line, "weak", **sizes),
            ["ml 100 10 x006 2x3 own.h5 {n}", "ml 400 20 x024 8x3 own.h5 {n}"],
        )
        self.assertEqual(command_lines(line, "strong", **sizes)[1], "ml 100 10 x024 8x3 own.h5 {n}")

    def test_without_a_size_the_work_grows_as_the_placeholder_does(self):
        for word, work in (("{cores}", [1, 3, 2, 6]), ("{ranks}", [1, 3, 1, 3])):
            runs = plan.plan_command(["ml", word], None, "weak", [1, 3], [1, 2], {})
            self.assertEqual([run.growth for run in runs], work)


class Refusals(InFolder):
    def test_a_study_that_would_mislead_is_refused(self):
        for message, line in {
            "nothing in the command grows": "--mode weak -- ml fit kmeans --output {run}.h5",
            "{rows} has no value": "-- ml fit kmeans --rows {rows}",
            "has no {rows}": "--size rows=5 -- ml fit kmeans",
            "for a brace": "-- ml fit kmeans --data {",
            "add --restart": "-- circuit train --checkpoint=c.h5",
            "--batch is for a workload": "--batch 5 -- circuit train",
            "not for a workload": "kmeans --size rows=5",
            "expected one of neuro": "k-means",
            "--split is for circuit": "neuro --split rows",
            "expected letters": "--name ../x -- ml fit kmeans",
            "has a value already": "--size cores=4 -- ml fit kmeans",
        }.items():
            with self.subTest(line):
                self.assert_refused(message, "run", "--folder=study", *line.split())
        self.assertEqual(list(self.folder.iterdir()), [])


class SlurmScripts(InFolder):
    def setUp(self):
        super().setUp()
        (self.folder / "plait").touch()
        self.flags = ["run", "--folder=study", "--bin=.", "--slurm=68", "--commit=a; false"]

    def test_a_script_asks_for_whole_cores_in_a_way_that_slurm_allows(self):
        self.scaling(*self.flags, "neuro", "--ranks=10", "--threads=16", "--sbatch=--time=10")
        script = (self.folder / "study/native-neuro-strong-r10-t16.sbatch").read_text()
        for line in ("nodes=3", "ntasks-per-node=4", "threads-per-core=1", "time=10"):
            self.assertIn(f"#SBATCH --{line}\n", script)
        self.assertIn("srun --cpus-per-task=16 --cpu-bind=cores", script)
        self.assertNotIn("--hint", script)
        self.assert_refused("line break", *self.flags, "neuro", "--sbatch=--time=1\nfalse")
