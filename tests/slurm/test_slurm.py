"""The manual's recipes and the scaling tool's scripts, under Slurm. tests/slurm-check runs this."""

import json
import os
import re
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from cluster import Cluster, wait_until

ROOT = Path(__file__).resolve().parents[2]
PLAIT = Path(os.environ["CHECKED_PLAIT"])
MPI = os.environ["SLURM_MPI"]
TRAIN = "plait circuit train --model m.h5 --data x.npy --epochs 100"


def setUpModule():
    global slurm
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="slurm-"))
    slurm = Cluster(Path(folder), PLAIT)
    unittest.addModuleCleanup(slurm.stop)
    slurm.start()


def recipe(heading):
    """The first shell block under a heading of the manual."""
    page = (ROOT / "docs/clusters.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search("```sh\n(.*?)```", section, re.DOTALL)[1].replace("=pmix", f"={MPI}")


def training_ranks():
    """The processes of this namespace that are inside a training loop, which catches SIGTERM."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
        except OSError:
            continue
        caught = int(fields["SigCgt"], 16) >> (signal.SIGTERM - 1) & 1
        if fields["Name"].strip() == "plait" and caught:
            found.append(int(fields["Pid"]))
    return found


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="a b$x'", dir=slurm.folder))
        self.addCleanup(slurm.run, "scancel", "--me")
        # Ten tight groups of rows.
        rows = ([i % 10 * (j + 1) % 11 + i * j % 7 / 70 for j in range(16)] for i in range(2000))
        (self.folder / "x.csv").write_text("".join(f"{str(row)[1:-1]}\n" for row in rows))
        self.shell("plait data convert --data x.csv --type float32 --output x.npy")

    def shell(self, line):
        return slurm.run("bash", "-ec", line, cwd=self.folder)

    def submit(self, text, *options):
        script = self.folder / "job.sbatch"
        script.write_text(text)
        return slurm.submit(script, *options)

    def assert_ends(self, job, state="COMPLETED"):
        self.assertEqual(job.end(), state, job.log())


class Launching(InFolder):
    def test_the_right_launcher_gives_one_report(self):
        result = slurm.attempt("bash", "-c", recipe("Checking the launcher"))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(re.findall(r"^ranks\W+(\d+)", result.stdout, re.MULTILINE), ["4"])

    def test_the_wrong_one_gets_a_warning_with_the_remedy(self):
        result = slurm.attempt("srun", "--mpi=none", "--ntasks=4", "plait", "info")
        self.assertRegex(result.stderr, f"plait: warning: srun started 4 processes.*--mpi={MPI}")

    def test_a_lone_task_needs_no_option(self):
        result = slurm.attempt("srun", "--ntasks=1", "plait", "info", "--json")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(json.loads(result.stdout)["ranks"], 1)

    @unittest.skipUnless(MPI == "pmix", "the recipe is for Open MPI")
    def test_mpirun_inside_a_job(self):
        script = "#!/bin/bash\n" + recipe("Ranks and threads")
        job = self.submit(script, "--ntasks=2", "--cpus-per-task=2")
        self.assert_ends(job)
        self.assertEqual(re.findall(r"^(?:threads|ranks)\W+(\d+)", job.log(), re.M), ["2", "2"])
        self.assertNotIn("warning", job.log())

    def test_a_job_on_two_nodes_finds_what_one_rank_does(self):
        alone = json.loads(self.shell("plait ml fit kmeans --data x.npy --clusters 10 --json"))
        for ranks, threads in ((2, 1), (1, 2)):
            sizes = (f"--ntasks-per-node={ranks}", f"--cpus-per-task={threads}")
            job = self.submit(recipe("A Slurm job"), *sizes)
            self.assert_ends(job)
            self.assertEqual((job["NumNodes"], job["NumTasks"]), ("2", str(2 * ranks)))
            self.assertAlmostEqual(json.loads(job.log())["inertia"] / alone["inertia"], 1, 4)
            (self.folder / "clusters.h5").unlink()


class PastATimeLimit(InFolder):
    def setUp(self):
        super().setUp()
        self.shell("plait circuit new --data x.npy --input gaussian --units 16 --output m.h5")
        self.recipe = recipe("Past a time limit")

    def hold_ranks(self):
        """Makes a short run outlast any limit. Slurm wakes a task before it signals it."""
        wait_until("training", lambda: len(training_ranks()) == 2)
        for rank in training_ranks():
            os.kill(rank, signal.SIGSTOP)

    def test_the_job_requeues_itself_and_ends_where_an_unbroken_run_does(self):
        job = self.submit(self.recipe, "--ntasks=2", "--nodes=2", "--time=3")
        for restarts in ("1", "2"):
            self.hold_ranks()
            wait_until("a requeue", lambda wanted=restarts: job["Restarts"] == wanted)
            self.assertFalse((self.folder / "trained.h5").exists())
        self.assert_ends(job)
        first, second = map(int, re.findall(r"stopped by a signal after step (\d+)", job.log()))
        self.assertLess(first, second)

        self.assertIn(TRAIN, self.recipe)
        self.shell(f"srun --mpi={MPI} --ntasks=2 --nodes=2 {TRAIN} --output unbroken.h5")
        for name in ("trained", "unbroken"):
            self.shell(f"plait circuit eval --model {name}.h5 --data x.npy --output {name}.npy")
        self.shell("cmp trained.npy unbroken.npy")

    def test_a_cancelled_job_saves_and_stays_cancelled(self):
        job = self.submit(self.recipe.replace("--epochs 100", "--epochs 1000000"), "--ntasks=2")
        wait_until("training", lambda: len(training_ranks()) == 2)
        slurm.run("scancel", "--signal=USR1", job.number)
        wait_until("a checkpoint", (self.folder / "run.h5").exists)
        describe = "plait data describe --model run.h5 --json"
        step = json.loads(self.shell(describe))["step"]
        slurm.run("scancel", job.number)
        self.assert_ends(job, "CANCELLED")
        self.assertEqual(job["Restarts"], "0")
        self.assertGreater(json.loads(self.shell(describe))["step"], step)

    def test_a_failure_is_not_tried_again(self):
        (self.folder / "x.npy").unlink()
        job = self.submit(self.recipe, "--ntasks=2")
        self.assert_ends(job, "FAILED")
        self.assertEqual((job["Restarts"], job["ExitCode"]), ("0", "2:0"))


class ScalingScripts(InFolder):
    def scaling(self, *words):
        slurm.run(sys.executable, "-B", ROOT / "perf/scaling", *words, cwd=self.folder)

    def study(self, *words, programs=PLAIT.parent):
        """Submits the scripts of a study, and returns its records."""
        self.scaling(
            "run", "--slurm=2", f"--srun=--mpi={MPI}", f"--bin={programs}", "--folder=study", *words
        )
        for job in [slurm.submit(script) for script in self.folder.glob("study/*.sbatch")]:
            self.assert_ends(job)
            self.assertNotIn("srun:", job.log())
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("study/*.json"))]

    def test_a_workload_runs_on_the_planned_ranks_and_threads(self):
        sizes = ("--height=64", "--width=64", "--steps=1")
        records = self.study("neuro", "--ranks=1,2", "--threads=1,2", *sizes)
        counts = [(record["ranks"], record["threads"]) for record in records]
        self.assertEqual(counts, [(1, 1), (1, 2), (2, 1), (2, 2)])

    def test_a_command_of_the_user_grows_and_repeats(self):
        fit = "plait ml fit kmeans --data x.npy --rows {rows} --clusters 10 --output {run}.h5"
        plan = ("--mode=weak", "--ranks=1,4", "--repeats=2", "--size=rows=500")
        records = self.study(*plan, "--", *fit.split())
        runs = [(one["report"]["timing"]["ranks"], one["sizes"]["rows"]) for one in records]
        self.assertEqual(runs, [(1, 500), (1, 500), (4, 2000), (4, 2000)])
        self.assertEqual(len(list(self.folder.glob("study/outputs/*.h5"))), 4)

    def test_each_rank_has_its_own_core_and_the_words_as_they_were_typed(self):
        spy = self.folder / "plait"
        spy.write_text(
            f"#!{sys.executable}\n"
            "import json, os, sys\n"
            "seen = [os.uname().nodename, sorted(os.sched_getaffinity(0)), sys.argv[1:4]]\n"
            "json.dump(seen, open(os.environ['SLURM_PROCID'] + '.seen', 'w'))\n"
            "print('{}' * (os.environ['SLURM_PROCID'] == '0'))\n"
        )
        spy.chmod(0o755)
        words = ["ml", "$(false)", "a 'b'\n#SBATCH \"c\" %s \\n; false"]
        (record,) = self.study(
            "--ranks=4", "--commit=a; false", "--", "plait", *words, programs="."
        )
        self.assertEqual((record["command"], record["commit"]), (words, "a; false"))
        seen = sorted(json.loads(path.read_text()) for path in self.folder.glob("*.seen"))
        places = [[node, [core], words] for node in ("node1", "node2") for core in (0, 1)]
        self.assertEqual(seen, places)
