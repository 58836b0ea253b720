"""Tandem under a real Slurm. ./dev slurm runs this, in the namespaces that cluster.py needs."""

import shutil
import unittest

from cluster import HOME, NODES, PREFIX, Cluster
from common import (
    BUILD,
    CPUS,
    SOURCE,
    check_walks,
    copy_walk,
    devices_in,
    finish,
    members_in,
    output_of,
    wait_for,
)

cluster = None
PLATE = ["200", "400"]
# Prints a task's server, and that daemon's line about its allocation.
REPORT = """tandem devices > /dev/null
echo $TANDEM_SERVER $(grep -o "processors [0-9].*" $(dirname ${TANDEM_SERVER#*:})/*.log)"""


def setUpModule():
    global cluster
    if len(CPUS) < 2:
        raise RuntimeError("these tests need two processors")
    cluster = Cluster()
    unittest.addModuleCleanup(cluster.close)
    cluster.boot()
    for program in ("heat_equation", "heat_equation_mpi"):
        shutil.copy(BUILD / "examples" / program, PREFIX / "bin")


def output(*command):
    return output_of(cluster.start(*command))


def is_quiet(node):
    return cluster.on_node(node, "ls /tmp | grep ^tandem; cat /proc/*/comm | grep tandem") == ""


class Steps(unittest.TestCase):
    def test_a_daemon_has_what_was_allocated(self):
        for node in NODES:
            with self.subTest(node):
                script = "tandem run tandem devices --json"
                output("sbatch", "--wait", "-w", node, "--mem=700", "-o", "devices", "--wrap", script)
                cpu = devices_in((HOME / "devices").read_text(), "CPU")[0]
                self.assertEqual(int(cpu["memory_bytes"]), 700 << 20)
                granted = int(output("srun", "-w", node, "printenv", "SLURM_CPUS_ON_NODE"))
                self.assertEqual(cpu["compute_units"], granted)
                self.assertTrue(is_quiet(node))

    @unittest.skipUnless("confined" in NODES, "this machine has no cgroups of version 1")
    def test_the_cgroup_tells_the_memory_where_srun_does_not(self):
        listing = output("srun", "-w", "confined", "--mem=600", "tandem", "run", "tandem", "devices", "--json")
        self.assertEqual(int(devices_in(listing, "CPU")[0]["memory_bytes"]), 600 << 20)

    def test_two_allocations_on_a_node_have_different_daemons_processors_and_gpus(self):
        script = f"{REPORT}; touch $SLURMD_NODENAME.$0; until [ -e $SLURMD_NODENAME.$1 ]; do sleep 0.1; done"
        for node in NODES:
            with self.subTest(node):
                step = ["srun", "-w", node, "--gres=gpu:1", "tandem", "run", "sh", "-c", script]
                jobs = [cluster.start(*step, *names) for names in ("ab", "ba")]
                first, second = (output_of(job).split() for job in jobs)
                self.assertNotEqual(first[0], second[0])
                self.assertNotEqual(first[2], second[2])
                # A device cgroup numbers each job's own from 0.
                self.assertEqual({first[-1], second[-1]}, {"0"} if node == "confined" else {"0", "1"})

    def ranks(self, node, gpus):
        meet = f"{REPORT}; touch met.$SLURM_JOB_ID.$SLURM_PROCID; until [ -e met.$SLURM_JOB_ID.$((1 - SLURM_PROCID)) ]"
        step = ["srun", "-w", node, "-n2", "--cpu-bind=threads", gpus]
        return output(*step, "tandem", "run", "sh", "-c", f"{meet}; do sleep 0.1; done").splitlines()

    def test_bound_ranks_share_one_daemon_with_all_that_the_step_has(self):
        for node in NODES:
            with self.subTest(node):
                first, second = self.ranks(node, "--gpus-per-node=2" if node == "confined" else "--gpus-per-task=1")
                self.assertEqual(first, second)
                self.assertRegex(first, r"processors \d+,\d+, .* GPUs 0,1$")
                self.assertTrue(is_quiet(node))

    @unittest.skipUnless("confined" in NODES, "this machine has no cgroups of version 1")
    def test_ranks_that_are_confined_to_their_gpus_get_a_daemon_each(self):
        first, second = (line.split() for line in self.ranks("confined", "--gpus-per-task=1"))
        self.assertNotEqual(first[0], second[0])
        self.assertNotEqual(first[2], second[2])
        self.assertTrue(is_quiet("confined"))

    def test_a_program_that_is_warned_can_still_compute(self):
        script = "trap 'heat_equation 8 1; exit' $0; touch ready; while :; do sleep 0.1; done"
        for node in NODES:
            for signal in ("USR1", "TERM"):
                with self.subTest(node=node, signal=signal):
                    job = cluster.start("srun", "-w", node, "-J", "warned", "tandem", "run", "sh", "-c", script, signal)
                    wait_for((HOME / "ready").exists, "the program")
                    (HOME / "ready").unlink()
                    output("scancel", "--name=warned", f"--signal={signal}")
                    self.assertIn("checksum", finish(job).stdout)
                    self.assertTrue(is_quiet(node))


class Mpi(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.answer = output("srun", "tandem", "run", "heat_equation", *PLATE)

    def test_ranks_on_all_nodes_match_one_node(self):
        step = ["srun", f"--nodes={len(NODES)}", "--ntasks-per-node=2"]
        self.assertEqual(output(*step, "tandem", "run", "heat_equation_mpi", *PLATE), self.answer)
        self.assertTrue(all(map(is_quiet, NODES)))

    def test_mpirun_in_a_batch_job_matches_one_node(self):
        script = f"mpirun --bind-to hwthread tandem run heat_equation_mpi {' '.join(PLATE)}"
        output("sbatch", "--wait", "-N2", "--ntasks-per-node=2", "-o", "mpirun", "-e", "errors", "--wrap", script)
        self.assertEqual((HOME / "mpirun").read_text(), self.answer)

    def test_the_example_scripts_match_one_node(self):
        for script, program in [("program.sbatch", "heat_equation"), ("mpi.sbatch", "heat_equation_mpi")]:
            with self.subTest(script):
                shutil.copy(SOURCE / "deploy/slurm" / script, HOME)
                small = ["--cpus-per-task=1", "--mem=1000", "-o", "example", "-e", "errors"]
                output("sbatch", "--wait", *small, script, program, *PLATE)
                self.assertEqual((HOME / "example").read_text(), self.answer)


class Sweeps(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.sweep = ["tandem", "sweep", copy_walk(HOME), "--wait"]

    def test_results_are_right_though_a_node_is_lost(self):
        # Each member takes about a second. There are more than MaxArraySize, so each task has four.
        steps, seeds, out = 50_000_000, range(1, 21), HOME / "100% lost"
        settings = ["--set", f"steps={steps}", "--set", "seed={from=1,to=20}"]
        sweep = cluster.start(*self.sweep, "--out", out, *settings, "--", "--cpus-per-task=2")

        def half_done_task():
            for task in output("squeue", "--noheader", "--array", "--nodelist=bound", "--format=%K").split():
                labels = [f"walk-seed={seed}" for seed in seeds[4 * int(task) :][:4]]
                if 0 < len(set(labels) & set(members_in(out))) < 3:
                    return task, labels
            return None

        task, labels = wait_for(half_done_task, "a task to be under way")
        cluster.lose_node("bound")
        self.addCleanup(cluster.start_node, "bound")
        finished = {path: path.stat().st_mtime_ns for path in out.glob("walk*/states.npy")}
        self.assertLess(len(set(labels) & set(members_in(out))), 4)

        self.assertIn("20 of 20 members have their results", output_of(sweep))
        check_walks(out, seeds, steps)
        self.assertEqual({path: path.stat().st_mtime_ns for path in finished}, finished)
        self.assertEqual([path.name for path in out.glob(".*")], [".slurm"])
        self.assertEqual(len(list(out.glob(f".slurm/*_{task}.log"))), 1)
        self.assertTrue(all(map(is_quiet, cluster.nodes)))

    def test_a_cancelled_sweep_goes_on_where_it_stopped(self):
        out = HOME / "cancelled"
        sweep = cluster.start(*self.sweep, "--out", out, "--at-once", "1")
        wait_for(lambda: members_in(out), "the first results")
        output("scancel", "--name=tandem-sweep")
        self.assertRegex(finish(sweep).stderr, "only [1-6] of 7 members")
        missing = 7 - len(members_in(out))
        self.assertIn(f"runs {missing} of 7", output(*self.sweep, "--out", out))
        check_walks(out, range(1, 8))


if __name__ == "__main__":
    unittest.main()
