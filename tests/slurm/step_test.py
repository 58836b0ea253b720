"""`tandem run` and the daemon of a step, in environments made to look like Slurm's."""

import fcntl
import os
import shutil
import signal
import socket
import struct
import tempfile
import unittest
from pathlib import Path

from common import BUILD, CPUS, devices_in, finish, output_of, start, wait_for

TANDEM = BUILD / "bin/tandem"
HEAT = [BUILD / "examples/heat_equation", 16, 3]
DEVICES = [TANDEM, "devices", "--json"]
needs_two_processors = unittest.skipIf(len(CPUS) < 2, "this machine has one processor")


def daemon_at(address):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address.removeprefix("unix:"))
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def is_alive(process):
    return Path(f"/proc/{process}/exe").exists()


def descendants(process):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [each for file in lists for child in file.read_text().split() for each in [int(child), *descendants(child)]]


class Step(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="tandem-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.home)
        self.temporary = self.home / "tmp"
        self.temporary.mkdir()
        self.environment = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")} | {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "SLURM_CLUSTER_NAME": self.home.name,
            "SLURM_JOB_ID": "1",
            "SLURM_STEP_ID": "0",
            "SLURMD_NODENAME": "node",
        }
        self.addCleanup(lambda: [self.end_daemon(str(path)) for path in self.temporary.glob("*/tandemd.sock")])

    def start(self, *command, keep=(), **variables):
        process = start(command, env=self.environment | variables, pass_fds=keep)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def output(self, *command, **variables):
        return output_of(self.start(*command, **variables))

    def hold(self, *before, **variables):
        """A wrapped program that runs until its input ends, and the address of its server."""
        process = self.start(*before, TANDEM, "run", "sh", "-c", "echo $TANDEM_SERVER; cat", **variables)
        return process, process.stdout.readline().strip()

    def rank(self, number, **variables):
        """Starts one of two tasks, bound to a processor, that waits for a line before it runs `tandem run`."""
        script = 'echo; read go; exec "$0" run sh -c "echo \\$TANDEM_SERVER; cat"'
        place = {"SLURM_GTIDS": "0,1", "SLURM_PROCID": str(number), "SLURM_LOCALID": str(number)}
        process = self.start("taskset", "-c", CPUS[number], "sh", "-c", script, TANDEM, **place, **variables)
        process.stdout.readline()
        return process

    def server_of(self, rank):
        print(file=rank.stdin, flush=True)
        return rank.stdout.readline().strip()

    def cpu_of(self, server):
        return devices_in(self.output(*DEVICES, TANDEM_SERVER=server), "CPU")[0]

    def end_daemon(self, address):
        try:
            daemon = daemon_at(address)
        except OSError:
            return
        family = [daemon, *descendants(daemon)]
        os.kill(daemon, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, family)), "the daemon to end")

    def workers_of(self, server):
        """Once a job has run, the daemon keeps workers ready for the next."""
        self.output(*HEAT, TANDEM_SERVER=server)

        def executors():
            try:
                family = descendants(daemon_at(server))
                return [
                    (each, dict(entry.split("=", 1) for entry in environ.split("\0") if entry))
                    for each in family
                    if Path(f"/proc/{each}/comm").read_text() == "tandem-executor\n"
                    and (environ := Path(f"/proc/{each}/environ").read_text())
                ]
            except OSError:
                return []

        return wait_for(executors, "an executor")


class Run(Step):
    def test_a_sycl_program_runs_and_nothing_is_left(self):
        holder, server = self.hold()
        self.assertIn("checksum", self.output(TANDEM, "run", *HEAT))
        daemon = daemon_at(server)
        finish(holder)
        self.assertEqual(list(self.temporary.iterdir()), [])
        wait_for(lambda: not is_alive(daemon), "the daemon to end", seconds=10)

    @unittest.skipIf(os.environ.get("TANDEM_SANITIZE"), "clinfo cannot load a sanitized library")
    def test_an_opencl_program_finds_tandem(self):
        self.assertIn("Tandem", self.output(TANDEM, "run", "clinfo", "-l"))

    def test_words_reach_the_program_as_they_are(self):
        words = ["--help", "--", "[a,b]", "", "++", "devices", "two words"]
        for start_of_command in (["run"], ["run", "--"]):
            self.assertEqual(self.output(TANDEM, *start_of_command, "printf", "%s|", *words), "|".join(words) + "|")

    def test_it_ends_as_the_program_did(self):
        for command, status, complaint in [
            (["sh", "-c", "exit 7"], 7, ""),
            (["sh", "-c", "kill -TERM $$"], -signal.SIGTERM, ""),
            (["no-such-program"], 127, "cannot run no-such-program: No such file"),
            (["/dev/null"], 126, "Permission denied"),
            ([], 2, "PROGRAM is required"),
        ]:
            with self.subTest(command):
                outcome = finish(self.start(TANDEM, "run", *command))
                self.assertEqual(outcome.returncode, status)
                self.assertIn(complaint, outcome.stderr)
                self.assertEqual(list(self.temporary.iterdir()), [])

    def test_signals_are_passed_on(self):
        script = "trap 'echo warned' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.02; done"
        process = self.start(TANDEM, "run", "sh", "-c", script)
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(process.stdout.readline(), "warned\n")
        process.terminate()
        self.assertEqual(finish(process).returncode, 9)

    def test_descriptors_and_variables_reach_the_program_and_not_the_daemon(self):
        near, far = socket.socketpair()
        with near, far:
            number = fcntl.fcntl(far, fcntl.F_DUPFD, 20)
            script = 'echo "$PMIX_RANK" >&$PMI_FD; echo $TANDEM_SERVER; cat'
            first = self.start(TANDEM, "run", "bash", "-c", script, keep=[number], PMI_FD=str(number), PMIX_RANK="3")
            os.close(number)
            far.close()
            near.settimeout(60)
            self.assertEqual(near.recv(10), b"3\n")
            _, server = self.hold()
            finish(first)
            self.assertEqual(near.recv(10), b"")
            self.assertTrue(is_alive(daemon_at(server)))

    def test_the_daemon_outlives_the_task_that_started_it(self):
        first, server = self.hold()
        second, joined = self.hold()
        self.assertEqual(joined, server)
        daemon = daemon_at(server)
        finish(first)
        self.assertEqual(daemon_at(server), daemon)
        finish(second)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_tasks_that_come_and_go_together_each_get_a_daemon(self):
        for process in [
            self.start("sh", "-ec", 'for i in 1 2 3; do "$@"; done', "-", TANDEM, "run", *DEVICES) for _ in range(6)
        ]:
            self.assertEqual(output_of(process).count("DEVICE_KIND_CPU"), 3)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_an_inherited_server_is_replaced_in_a_step_and_kept_outside(self):
        show = [TANDEM, "run", "printenv", "TANDEM_SERVER"]
        elsewhere = f"unix:{self.home}/elsewhere"
        self.assertIn(str(self.temporary), self.output(*show, TANDEM_SERVER=elsewhere))
        self.assertEqual(self.output(*show, TANDEM_SERVER=elsewhere, SLURM_JOB_ID=""), elsewhere + "\n")

    def test_compiled_kernels_outlive_the_allocation(self):
        def entries():
            return {path: path.stat().st_ino for path in (self.home / ".cache/tandem").rglob("*") if path.is_file()}

        self.output(TANDEM, "run", *HEAT)
        first = entries()
        self.assertNotEqual(first, {})
        _, busy = self.hold(SLURM_JOB_ID="2")
        self.output(TANDEM, "run", *HEAT, SLURM_JOB_ID="3")
        self.output(*HEAT, TANDEM_SERVER=busy)
        self.assertLessEqual(first.items(), entries().items())

    def test_a_node_without_user_namespaces_or_a_home_serves(self):
        (self.home / "bwrap").symlink_to("/bin/false")
        _, server = self.hold(PATH=f"{self.home}:{os.environ['PATH']}", HOME="/dev/null", CUDA_VISIBLE_DEVICES="1")
        self.assertEqual(self.workers_of(server)[0][1]["CUDA_VISIBLE_DEVICES"], "1")
        self.assertIn("not fully confined", next(self.temporary.glob("*/tandemd.log")).read_text())

    def test_workers_ignore_what_slurm_sends_to_the_whole_step(self):
        _, server = self.hold(CUDA_VISIBLE_DEVICES="0")
        status = Path(f"/proc/{self.workers_of(server)[0][0]}/status").read_text()
        ignored = int(status.split("SigIgn:")[1].split()[0], 16)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
            self.assertTrue(ignored >> (number - 1) & 1, number)


class Unwrapped(Step):
    def server(self, **variables):
        return self.output(TANDEM, "devices", **variables).split()[1]

    @unittest.skipIf(Path("/etc/tandem/tandemd.toml").exists(), "this machine has a system daemon")
    def test_each_step_has_its_own_daemon_and_so_has_the_world_outside(self):
        outside = self.server(SLURM_JOB_ID="")
        self.addCleanup(shutil.rmtree, Path(outside.removeprefix("unix:")).parent)
        self.addCleanup(self.end_daemon, outside)
        # The shell of salloc, on a login node.
        self.assertEqual(self.server(SLURMD_NODENAME=""), outside)
        self.assertEqual(self.output(TANDEM, "run", "printenv", "TANDEM_SERVER", SLURM_JOB_ID=""), outside + "\n")
        steps = [{}, {"SLURM_JOB_ID": "2"}, {"SLURM_STEP_ID": "1"}, {"SLURM_RESTART_COUNT": "1"}]
        self.assertEqual(len({daemon_at(each) for each in [outside, *(self.server(**step) for step in steps)]}), 5)

    def test_a_stored_login_does_not_lead_out_of_the_allocation(self):
        (self.home / ".config/tandem").mkdir(parents=True)
        (self.home / ".config/tandem/profile.json").write_text("not even read")
        self.assertIn(str(self.temporary), self.server())

    def test_a_wrapper_leaves_it_its_daemon(self):
        daemon = daemon_at(self.server())
        self.output(TANDEM, "run", "true")
        self.assertEqual(daemon_at(self.server()), daemon)

    def test_the_next_daemon_clears_up_after_ended_steps_only(self):
        self.start("cat", SLURM_JOB_ID="3")
        ended, idle = self.server(SLURM_JOB_ID="2"), self.server(SLURM_JOB_ID="3")
        self.end_daemon(ended)
        self.end_daemon(idle)
        self.output(TANDEM, "run", "true")
        self.assertEqual(list(self.temporary.iterdir()), [Path(idle.removeprefix("unix:")).parent])


class Share(Step):
    @needs_two_processors
    def test_it_keeps_to_the_affinity_mask(self):
        _, server = self.hold("taskset", "-c", CPUS[1], SLURM_CPUS_ON_NODE="1")
        self.assertEqual(os.sched_getaffinity(daemon_at(server)), {CPUS[1]})
        self.assertEqual(self.cpu_of(server)["compute_units"], 1)

    @needs_two_processors
    def test_daemons_that_slurm_does_not_bind_pick_different_processors(self):
        servers = [self.hold(SLURM_JOB_ID=job, SLURM_CPUS_ON_NODE="1")[1] for job in "12"]
        self.assertEqual([self.cpu_of(server)["compute_units"] for server in servers], [1, 1])
        self.assertNotEqual(*(os.sched_getaffinity(daemon_at(server)) for server in servers))

    @needs_two_processors
    def test_bound_ranks_share_a_daemon_with_all_their_processors_and_gpus(self):
        ranks = [self.rank(n, CUDA_VISIBLE_DEVICES=gpu, SLURM_GPUS_ON_NODE="2") for n, gpu in enumerate(["10", "2"])]
        first, second = map(self.server_of, ranks)
        self.assertEqual(first, second)
        self.assertEqual(os.sched_getaffinity(daemon_at(first)), set(CPUS[:2]))
        self.assertEqual(self.workers_of(first)[0][1]["CUDA_VISIBLE_DEVICES"], "2,10")

    @needs_two_processors
    def test_ranks_that_are_confined_to_their_gpus_get_a_daemon_each(self):
        ranks = [self.rank(n, CUDA_VISIBLE_DEVICES="0", SLURM_GPUS_ON_NODE="2", SLURM_CPUS_ON_NODE="2") for n in (0, 1)]
        masks = [os.sched_getaffinity(daemon_at(self.server_of(rank))) for rank in ranks]
        self.assertEqual(masks, [{CPUS[0]}, {CPUS[1]}])

    def test_it_keeps_to_the_allocated_memory(self):
        for variables in (
            {"SLURM_MEM_PER_NODE": "600"},
            {"SLURM_MEM_PER_CPU": "300", "SLURM_CPUS_ON_NODE": "2"},
            {"SLURM_MEM_PER_GPU": "200", "SLURM_GPUS_ON_NODE": "3"},
        ):
            with self.subTest(variables):
                cpu = devices_in(self.output(TANDEM, "run", *DEVICES, **variables), "CPU")[0]
                self.assertEqual(int(cpu["memory_bytes"]), 600 << 20)
        self.assertIn("checksum", self.output(TANDEM, "run", *HEAT, SLURM_MEM_PER_NODE="0"))
        too_large = finish(self.start(TANDEM, "run", HEAT[0], 16384, 1, SLURM_MEM_PER_NODE="600"))
        self.assertIn(f"the job may hold {600 << 20}", too_large.stderr)

    def test_a_garbled_variable_is_named(self):
        outcome = finish(self.start(TANDEM, "run", "true", SLURM_MEM_PER_NODE="4G"))
        self.assertEqual(outcome.returncode, 1)
        self.assertIn('SLURM_MEM_PER_NODE is "4G"', outcome.stderr)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_hip_is_not_made_to_choose_twice(self):
        _, server = self.hold(ROCR_VISIBLE_DEVICES="2,3", CUDA_VISIBLE_DEVICES="2,3", GPU_DEVICE_ORDINAL="2,3")
        variables = self.workers_of(server)[0][1]
        self.assertEqual(
            [variables[f"{each}_VISIBLE_DEVICES"] for each in ("ROCR", "HIP", "CUDA")], ["2,3", "0,1", "2,3"]
        )
        self.assertEqual(variables["CUDA_DEVICE_ORDER"], "PCI_BUS_ID")

    def test_gpus_are_chosen_by_slurms_numbers_where_no_driver_does_it(self):
        # The stand-in shows gfx906 and then gfx1010, which comes first on the bus.
        (self.home / "lib").mkdir()
        shutil.copy(BUILD / "tests/libhip_stand_in_7.so", self.home / "lib/libamdhip64.so.7")
        for variables, expected in [
            ({}, []),
            ({"CUDA_VISIBLE_DEVICES": "-1"}, []),
            ({"SLURM_JOB_GPUS": "0,1"}, []),
            ({"SLURM_GPUS_ON_NODE": "1", "SLURM_JOB_GPUS": "0"}, ["gfx1010"]),
            ({"SLURM_GPUS_ON_NODE": "1", "SLURM_JOB_GPUS": "0,1", "SLURM_STEP_GPUS": "1"}, ["gfx906"]),
            ({"SLURM_GPUS_ON_NODE": "1"}, []),
            # A device cgroup has hidden the others.
            ({"SLURM_GPUS_ON_NODE": "2", "SLURM_STEP_GPUS": "4,5"}, ["gfx906", "gfx1010"]),
            ({"SLURM_GPUS_ON_NODE": "2"}, ["gfx906", "gfx1010"]),
        ]:
            with self.subTest(variables):
                listing = self.output(TANDEM, "run", *DEVICES, LD_LIBRARY_PATH=str(self.home / "lib"), **variables)
                amd = [
                    gpu["architecture"].split(":")[0] for gpu in devices_in(listing, "GPU") if gpu["driver"] == "hip"
                ]
                self.assertEqual(amd, expected)


if __name__ == "__main__":
    unittest.main()
