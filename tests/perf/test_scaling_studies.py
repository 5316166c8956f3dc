"""The model, and whole studies, which need the `native` preset built."""

import csv
import json
import os
import shutil
import unittest

from scaling_support import BIN, LAUNCHER, RELEASED, InFolder

# isort: split
from projection import Core, Network, seconds_on
from records import Spread


class Model(unittest.TestCase):
    def test_each_end_of_the_range(self):
        halos = {"messages": 8, "bytes": 1e6, "reducing_ranks": 0, "overlaps": True}
        sums = {"messages": 1, "bytes": 4e6, "reducing_ranks": 4, "overlaps": False}
        counts = {"flop_count": 6e9, "byte_count": 1e9, "transfers": [halos, sums]}
        counts |= {"ranks": 4, "votes": 1}
        core = Core(Spread(2e-12, 3e-12, 4e-12), flops_per_byte=2)
        seconds = seconds_on(counts, core, 8, Network(1e-6, 1e9, contention=2))
        self.assertAlmostEqual(seconds.low, 2e-3 + (8e-6 + 6e-3))
        self.assertAlmostEqual(seconds.middle, 3e-3 + (8e-6 + 1e-3) + (8e-6 + 16e-3))
        self.assertAlmostEqual(seconds.high, 4e-3 + 2 * (8e-6 + 1e-3) + 2 * (8e-6 + 16e-3))

    def test_over_tcp_the_sides_of_a_long_blocking_exchange_take_turns(self):
        network = Network(1e-12, 1e6, eager_limit=65536)
        for size, overlaps, seconds in ((1e6, False, 2), (1e6, True, 1), (1e5, False, 0.1)):
            transfer = {"messages": 10, "bytes": size, "reducing_ranks": 0, "overlaps": overlaps}
            self.assertAlmostEqual(network.seconds(transfer, best=False), seconds)
            self.assertAlmostEqual(network.seconds(transfer, best=True), size / 1e6)


class Studies(InFolder):
    def points(self, name):
        return json.loads((self.folder / "study" / name).read_bytes())["points"]

    def test_released_records_are_projected(self):
        shutil.copytree(RELEASED, self.folder / "study")
        released = self.points("native-projection.json")
        self.scaling("project", "--folder=study")
        points = self.points("native-projection.json")
        self.assertEqual(points[-1]["nodes"], 8192)
        self.assertAlmostEqual(points[0]["low"], released[0]["seconds"])
        for point in points:
            self.assertTrue(point["low"] < point["seconds"] <= point["high"], point)

        run = self.folder / "study/native-neuro-strong-r2-t1.json"
        run.write_text(run.read_text().replace('"bytes":100800', '"bytes":100801'))
        self.assert_refused("counted 100801 bytes", "project", "--folder=study")
        self.assert_refused("no run of kmeans", "project", "kmeans", "--folder=study")

    def test_workloads_from_plan_to_page(self):
        flags = ["--height=4", "--width=4", "--batch=5000", "--steps=2", "--folder=study"]
        jobs = {"kmeans": ["kmeans"], "circuit-model": ["circuit", "--split=model"]}
        for name, job in jobs.items():
            self.scaling("run", *job, "--ranks=2", LAUNCHER, *flags)
            self.scaling("project", *job, "--nodes=3", *flags)
            points = self.points(f"native-{name}-projection.json")
            self.assertEqual([point["nodes"] for point in points], [1, 2, 3])
        self.scaling("report", "study")
        page = (self.folder / "study/report.html").read_text(encoding="utf-8")
        self.assertIn("5,000 rows of 4 × 4, 2 steps", page)
        for name in jobs:
            self.assertIn(f"{name}: strong scaling", page)
            self.assertIn(f"{name}: a model", page)

    def test_the_packed_tool_studies_a_command_of_the_plait_beside_it(self):
        (self.folder / "bin").mkdir()
        tool = shutil.copy(BIN / "plait-scaling", self.folder / "bin")
        shutil.copy(BIN / "plait", self.folder / "bin")
        (self.folder / "x.csv").write_text("".join(f"{i % 7},{i % 5}\n" for i in range(50)))
        flags = ["--mode=weak", "--ranks=1,2", "--repeats=2", "--size=n=20", "--folder=study"]
        line = "ml fit kmeans --data x.csv --rows {n} --clusters 2 --output {run}.h5"
        self.scaling("run", *flags, LAUNCHER, "--", *line.split(), tool=tool)
        self.scaling("report", "study", tool=tool)
        with (self.folder / "study/report-runs.csv").open() as file:
            rows = list(csv.DictReader(file))
        layouts = sorted((row["ranks"], row["result_samples"]) for row in rows)
        self.assertEqual(layouts, [("1", "20")] * 2 + [("2", "40")] * 2)
        self.assertTrue(all(float(row["io_seconds"]) > 0 for row in rows))
        self.assertEqual(len(list(self.folder.glob("study/outputs/*.h5"))), 4)
        self.assert_refused("of another command", "run", *flags, "--", *line.split(), "--seed=1")

    def test_a_launcher_that_starts_too_few_ranks_leaves_no_record(self):
        flags = ["--ranks=2", "--launcher=env", "--folder=."]
        self.assert_refused("ran on 1 of 2 ranks", "run", *flags, "--", "info")
        self.assertEqual(list(self.folder.glob("*.json")), [])

    def runs(self):
        self.scaling("report", "study", "--cores=512")
        with (self.folder / "study/report-runs.csv").open() as file:
            rows = sorted(csv.DictReader(file), key=lambda row: int(row["ranks"]))
        return rows, (self.folder / "study/report.html").read_text(encoding="utf-8")

    def test_a_program_reports_its_phases_and_crowded_runs_are_marked(self):
        crowd = len(os.sched_getaffinity(0)) + 1
        self.scaling("run", f"--ranks=1,{crowd}", LAUNCHER, "--folder=study", BIN / "example_timed")
        (alone, crowded), page = self.runs()
        self.assertEqual((alone["oversubscribed"], crowded["oversubscribed"]), ("False", "True"))
        names = ["compute", "halo_wait", "all_reduce", "io", "relax", "monitor"]
        total = sum(float(alone[f"{name}_seconds"]) for name in names)
        self.assertAlmostEqual(total, float(alone["seconds"]))
        self.assertGreater(float(crowded["all_reduce_seconds"]), 0)
        self.assertEqual((crowded["nodes"], crowded["binding"].count("|")), ("1", crowd - 1))
        self.assertIn("assumes the efficiency of the smallest run", page)
        self.assertIn("<dt>MPI</dt>", page)

    def test_any_program_is_timed_from_outside(self):
        flags = ["run", "--launcher=env", "--folder=study", "--"]
        self.scaling(*flags, "sh", "-c", "echo not JSON; sleep 0.2")
        [run], page = self.runs()
        self.assertGreater(float(run["seconds"]), 0.2)
        self.assertIn("from outside", page)
        self.assertEqual(
            (self.folder / "study/native-sh-strong-r1-t1.log").read_text(), "not JSON\n"
        )
        self.assert_refused("ended with status 1", *flags, "false")
        self.assert_refused("is not a program", *flags, "./missing")
        self.assertEqual(len(list(self.folder.glob("study/*.json"))), 1)

    def test_stored_records_of_programs_are_reported_and_crowded_ones_not_projected(self):
        shutil.copytree(RELEASED.with_name("scaling-2"), self.folder / "study")
        rows, _ = self.runs()
        self.assertEqual({row["job"] for row in rows}, {"example_timed", "sleep", "kmeans"})
        self.assert_refused("with a core for each thread", "project", "kmeans", "--folder=study")
