"""`tandem sweep`, with stand-ins for Slurm's commands. The test plays Slurm's part, and runs the tasks itself."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from common import (
    BUILD,
    check_walks,
    copy_walk,
    finish,
    members_in,
    output_of,
    start,
    wait_for,
)

STAND_INS = {
    "scontrol": "cat config",
    "squeue": "cat queue",
    "sbatch": r"""for script; do :; done; cp "$script" script; echo 41 > queue
                  printf '%s\0' "$@" > draft; mv draft submitted; echo 41""",
}
ALL = range(1, 8)


class Sweep(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="tandem-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.home)
        for name, script in STAND_INS.items():
            (self.home / name).write_text(f"#!/bin/sh\ncd {self.home}\n{script}\n")
            (self.home / name).chmod(0o755)
        (self.home / "config").write_text("MaxArraySize            = 1001\n")
        self.empty_queue()
        self.environment = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")} | {
            "PATH": f"{self.home}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
        }
        self.file = Path(copy_walk(self.home)).name
        self.out = self.home / "results"

    def empty_queue(self):
        (self.home / "queue").write_text("7\n411\n")

    def start(self, *options):
        (self.home / "submitted").unlink(missing_ok=True)
        command = [BUILD / "bin/tandem", "sweep", self.file, "--out", self.out.relative_to(self.home), *options]
        process = start(command, env=self.environment, cwd=self.home)
        self.addCleanup(process.kill)
        return process

    def sweep(self, *options):
        return output_of(self.start(*options))

    def refusal(self, *options):
        outcome = finish(self.start(*options))
        self.assertIn(outcome.returncode, (1, 2), outcome)
        self.assertIsNone(self.submitted())
        return outcome.stderr

    def submitted(self):
        file = self.home / "submitted"
        return file.read_text().split("\0")[:-1] if file.exists() else None

    def run_tasks(self, *tasks):
        """Returns how many jobs they ran."""
        step = self.environment | {"SLURM_JOB_ID": "41", "SLURMD_NODENAME": self.home.name}
        script = self.home / "script"
        runs = [start(["sh", script], env=step | {"SLURM_ARRAY_TASK_ID": str(task)}, cwd="/") for task in tasks]
        return len("".join(map(output_of, runs)).splitlines())

    def test_it_waits_for_the_results(self):
        sweep = self.start("--wait", "--per-task", "3", "--at-once", "2", "--", "--time=5", "-J", "[a,b]")
        arguments = wait_for(self.submitted, "sbatch")
        self.assertLessEqual({"--requeue", "--array=0-2%2"}, set(arguments))
        self.assertEqual(arguments[-4:-1], ["--time=5", "-J", "[a,b]"])
        self.assertEqual(self.run_tasks(0, 1, 2), 7)
        self.assertIsNone(sweep.poll())
        self.empty_queue()
        self.assertIn("7 of 7 members have their results", output_of(sweep))
        check_walks(self.out, ALL)

    def test_the_array_keeps_to_the_clusters_limits(self):
        for config, array in [
            ("MaxArraySize = 7", "0-6"),
            ("MaxArraySize = 1001\nSchedulerParameters = bf_continue,max_array_tasks=3", "0-2"),
            ("MaxArraySize = 2", "0-1"),
        ]:
            (self.home / "config").write_text(config)
            self.empty_queue()
            self.sweep()
            self.assertIn(f"--array={array}", self.submitted())
        self.run_tasks(0, 1)
        check_walks(self.out, ALL)

    def test_a_requeued_task_runs_only_what_it_had_not_finished(self):
        self.sweep("--per-task", "7")
        self.run_tasks(0)
        shutil.rmtree(self.out / "walk-seed=5")
        self.assertEqual(self.run_tasks(0), 1)
        self.assertEqual(self.run_tasks(0), 0)
        check_walks(self.out, ALL)

    def test_what_is_missing_is_named_and_then_submitted_alone(self):
        sweep = self.start("--wait", "--per-task", "3")
        wait_for(self.submitted, "sbatch")
        self.run_tasks(0, 2)
        (self.out / ".slurm/41_1.log").touch()
        self.empty_queue()
        outcome = finish(sweep)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("only 4 of 7 members", outcome.stderr)
        self.assertIn("walk-seed=6: see results/.slurm/41_1.log", outcome.stderr)

        self.assertIn("runs 3 of 7 members", self.sweep())
        self.assertIn("--array=0-2", self.submitted())
        self.run_tasks(0, 1, 2)
        self.empty_queue()
        self.assertIn("7 of 7", self.sweep("--wait"))
        self.assertIsNone(self.submitted())
        check_walks(self.out, ALL)

    def test_nothing_is_submitted_twice_while_it_is_queued(self):
        self.sweep()
        self.assertIn("job 41 is still at work", self.sweep())
        self.assertIsNone(self.submitted())
        waiting = self.start("--wait")
        self.run_tasks(*range(7))
        self.empty_queue()
        self.assertIn("7 of 7", output_of(waiting))
        self.assertIsNone(self.submitted())

    def test_waiting_outlasts_a_controller_that_is_down(self):
        sweep = self.start("--wait", "--per-task", "7")
        wait_for(self.submitted, "sbatch")
        (self.home / "queue").unlink()
        self.assertIn("queue", sweep.stderr.readline())
        self.run_tasks(0)
        self.empty_queue()
        self.assertIn("7 of 7", output_of(sweep))

    def test_text_stays_text(self):
        odd = 'it\'s "$(echo x)" `echo y` * {z} %j ;\n#SBATCH --hold'
        (self.home / odd).mkdir()
        self.file = copy_walk(self.home / odd)
        self.out = self.home / odd / "-results"
        self.sweep("--set", f"note={odd}", "--set", "seed=[3, 9]", "--set", "steps=5")
        self.assertIn(f"--output={str(self.out).replace('%', '%%')}/.slurm/%A_%a.log", self.submitted())
        self.run_tasks(0, 1)
        check_walks(self.out, [3, 9], steps=5)

    def test_results_made_with_other_settings_do_not_pass_for_these(self):
        self.sweep("--set", "steps=5", "--set", "seed=2")
        self.run_tasks(0)
        self.empty_queue()
        self.assertIn("were made with --set 'steps=5'", self.refusal("--set", "steps=6"))
        self.assertIn("runs 6 of 7", self.sweep("--set", "steps=5"))
        self.assertEqual(members_in(self.out), ["walk-seed=2"])

    def test_mistakes_are_named_before_anything_is_submitted(self):
        self.assertIn("no job file has that", self.refusal("--set", "colour=red"))
        self.assertIn("--per-task", self.refusal("--per-task", "0"))
        self.assertIn("would replace the sweep's own array", self.refusal("--", "--array=1-3"))
        (self.home / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2; exit 1\n")
        self.assertEqual(self.refusal(), "invalid partition\ntandem: sbatch failed\n")
        (self.home / "config").write_text("MaxArraySize = 0\n")
        self.assertIn("allows no job arrays", self.refusal())
        self.environment["PATH"] = str(self.out)
        self.assertIn("scontrol is not on PATH", self.refusal())
        (self.home / self.file).write_text("program = 'walk.cl'\n[sweep]\nseed = 3\n")
        self.assertIn("walk.toml:3:", self.refusal())


if __name__ == "__main__":
    unittest.main()
