"""A Slurm of two nodes on this machine, with its configuration, state and key in one folder."""

import re
import subprocess
import time

CONFIGURATION = """\
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# A requeued job waits until its credential has expired, by default for two minutes.
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
TmpFS={folder}/tmp-%n
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=DEFAULT Sockets=1 CoresPerSocket=2
NodeName=node1 NodeAddr=127.0.0.1 Port=6821
NodeName=node2 NodeAddr=127.0.0.1 Port=6822
PartitionName=all Nodes=ALL Default=YES
"""
NODES = ("node1", "node2")
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL"}


def wait_until(what, condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)


class Cluster:
    def __init__(self, folder, plait):
        self.folder = folder
        self.daemons = []
        self.environment = {
            "PATH": f"{plait.parent}:/usr/sbin:/usr/bin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "SLURM_CONF": str(folder / "slurm.conf"),
            # The nodes share their cores, and reach each other through loopback.
            "OMP_WAIT_POLICY": "passive",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }

    def start(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        folder.chmod(0o755)
        self.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.daemon("munged", "munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until("munged", (folder / "munge.socket").exists, 20)
        self.daemon("slurmctld", "slurmctld", "-D")
        for node in NODES:
            (folder / f"tmp-{node}").mkdir()
            self.daemon(node, "unshare", "--uts", "sh", "-c", f"hostname {node}; exec slurmd -D")
        wait_until("idle nodes", lambda: self.run("sinfo", "-ho", "%D %t") == "2 idle\n", 60)

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait(60)

    def daemon(self, name, *command):
        with open(self.folder / f"{name}.log", "w") as log:
            self.daemons.append(
                subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
            )

    def attempt(self, *command, cwd=None):
        return subprocess.run(
            command, env=self.environment, cwd=cwd, capture_output=True, text=True, timeout=180
        )

    def run(self, *command, cwd=None):
        result = self.attempt(*command, cwd=cwd)
        assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
        return result.stdout

    def submit(self, script, *options):
        number = self.run("sbatch", "--parsable", *options, script, cwd=script.parent).strip()
        return Job(self, number, script.parent / f"slurm-{number}.out")


class Job:
    def __init__(self, cluster, number, output):
        self.cluster = cluster
        self.number = number
        self.output = output

    def __getitem__(self, field):
        shown = self.cluster.run("scontrol", "show", "job", self.number)
        return re.search(rf"\b{field}=(\S*)", shown)[1]

    def log(self):
        return self.output.read_text() if self.output.exists() else ""

    def end(self):
        """Waits, and returns the last state."""
        wait_until(f"the end of job {self.number}", lambda: self["JobState"] in ENDED)
        return self["JobState"]
