"""A Slurm cluster on this machine: real munged, slurmctld and slurmd, each node in namespaces of its own.

The caller must be root, in mount, network and process namespaces that it has made for the purpose, so that nothing
here shows on the machine or outlives it.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import BUILD, finish, start, wait_for

SHARED = Path("/run/cluster")
HOME = SHARED / "home"
PREFIX = SHARED / "tandem"
USER, USER_ID = "researcher", 54321
CGROUPS = Path("/sys/fs/cgroup")
CONTROLLERS = ("cpuset", "devices", "freezer", "memory")

# The three ways in which sites keep a job to its allocation: by affinity masks, not at all, and by cgroups.
NODES = {
    "bound": "TaskPlugin=task/affinity\nProctrackType=proctrack/linuxproc",
    "loose": "TaskPlugin=task/none\nProctrackType=proctrack/pgid",
}
# Under version 2, Slurm asks the machine's systemd for its cgroups.
if all((CGROUPS / controller / "tasks").exists() for controller in CONTROLLERS):
    NODES["confined"] = "TaskPlugin=task/cgroup,task/affinity\nProctrackType=proctrack/cgroup"
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(["head", *NODES], 1)}

SLURM_CONF = f"""
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation={SHARED}/controller
SlurmctldPidFile={SHARED}/slurmctld.pid
SlurmdPidFile={SHARED}/%n.pid
SlurmdSpoolDir={SHARED}/spool-%n
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
GresTypes=gpu
MpiDefault=pmix
MailProg=/bin/true
DebugFlags=NO_CONF_HASH
MaxArraySize=5
SlurmdTimeout=10
ReturnToService=2
# A requeued job waits this long before it starts again.
AuthInfo=socket={SHARED}/munge/socket,cred_expire=10
SchedulerParameters=sched_interval=2,batch_sched_delay=0
NodeName={",".join(NODES)} CPUs={os.cpu_count()} RealMemory=4000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""
CGROUP_CONF = "CgroupPlugin=cgroup/v1\nConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainDevices=yes\n"


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def own_cgroup(controller):
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return CGROUPS / controller / next(path for _, names, path in lines if controller in names.split(","))[1:]


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tandem-slurm-"))
        self.folder.chmod(0o755)
        self.controller = None
        self.nodes = {}
        self.cgroups = [own_cgroup(each) / self.folder.name for each in CONTROLLERS if "confined" in NODES]
        self.environment = {
            "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
            "LD_LIBRARY_PATH": str(PREFIX / "lib"),
            "HOME": str(HOME),
            "SLURM_CONF": str(SHARED / "head/slurm.conf"),
        }

    def boot(self):
        shell(f"mount -t tmpfs run /run; mkdir {SHARED}; mount --bind {self.folder} {SHARED}")
        subprocess.run(["cmake", "--install", BUILD, "--prefix", PREFIX], check=True, stdout=subprocess.DEVNULL)
        self._write_files()
        self._start_head()
        for name in NODES:
            self.start_node(name)

    def _write_files(self):
        additions = {
            "hosts": "".join(f"{address} {name}\n" for name, address in ADDRESSES.items()),
            "passwd": f"{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
            "group": f"{USER}:x:{USER_ID}:\n",
        }
        for name, text in additions.items():
            (SHARED / name).write_text(Path("/etc", name).read_text() + text)
            shell(f"mount --bind {SHARED / name} /etc/{name}")
        HOME.mkdir()
        os.chown(HOME, USER_ID, USER_ID)
        for name, plugins in {"head": NODES["bound"], **NODES}.items():
            (SHARED / name).mkdir()
            (SHARED / name / "slurm.conf").write_text(f"{SLURM_CONF}{plugins}\n")
            (SHARED / name / "gres.conf").write_text(f"Name=gpu File={SHARED}/gpu[0-1]\n")
            (SHARED / name / "cgroup.conf").write_text(CGROUP_CONF)
        # Slurm hands out any device file as a GPU. This major number is set aside for experiments, and has no driver.
        shell(f"mknod {SHARED}/gpu0 c 120 0; mknod {SHARED}/gpu1 c 120 1")
        for cgroup in self.cgroups:
            cgroup.mkdir()
            for setting in cgroup.glob("cpuset.[cm][pe][um]s"):
                setting.write_text((cgroup.parent / setting.name).read_text())

    def _start(self, name, command):
        with open(SHARED / name / "log", "a") as log:
            environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": str(SHARED / name / "slurm.conf")}
            return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd="/")

    def _start_head(self):
        munge = SHARED / "munge"
        shell(f"""hostname head; ip link set lo up
                  ip link add switch type bridge; ip link set switch up
                  ip address add {ADDRESSES["head"]}/24 dev switch
                  mkdir {munge}; mungekey --keyfile {munge}/key
                  munged --key-file {munge}/key --socket {munge}/socket --pid-file {munge}/pid \
                         --log-file {munge}/log --seed-file {munge}/seed""")
        self.controller = self._start("head", ["slurmctld", "-D"])
        self.controller.stdin.close()

    def start_node(self, name):
        """It has its own network, host name, processes and /tmp. Slurm's cgroups stay below the caller's."""
        cgroups = self.cgroups if name == "confined" else []
        join = "".join(f"echo 0 > {cgroup}/cgroup.procs;" for cgroup in cgroups)
        mounts = [f"mkdir {CGROUPS}/{c}; mount -t cgroup -o {c} none {CGROUPS}/{c}" for c in CONTROLLERS]
        inside = f"""echo > {SHARED}/{name}/made; read connected
                     hostname {name}; ip link set lo up
                     ip address add {ADDRESSES[name]}/24 dev wire; ip link set wire up
                     mount -t tmpfs tmp /tmp; mount -t tmpfs shm /dev/shm
                     {"; ".join([f"mount -t tmpfs none {CGROUPS}", *mounts] if cgroups else [])}
                     slurmd -D -b & wait"""
        isolate = "unshare --net --mount --uts --ipc --cgroup" if cgroups else "unshare --net --mount --uts --ipc"
        command = ["sh", "-ec", f'{join} exec {isolate} --pid --mount-proc --kill-child sh -ec "$0"', inside]
        node = self.nodes[name] = self._start(name, command)
        wait_for((SHARED / name / "made").exists, f"the namespaces of {name}")
        (SHARED / name / "made").unlink()
        shell(f"ip link add {name} type veth peer name wire netns {node.pid}; ip link set {name} master switch up")
        node.stdin.write(b"\n")
        node.stdin.close()
        try:
            wait_for(lambda: self.state_of(name) in ("idle", "mixed", "allocated"), f"{name} to join", seconds=60)
        except TimeoutError as error:
            logs = "".join((SHARED / each / "log").read_text() for each in ("head", name))
            raise RuntimeError(logs) from error

    def lose_node(self, name):
        """As in a power cut: the network goes first, so nothing on the node says goodbye."""
        shell(f"ip link delete {name}")
        self.nodes[name].kill()
        self.nodes.pop(name).wait()

    def state_of(self, name):
        return self.run("sinfo", "--noheader", "--nodes", name, "--format", "%T").stdout.strip()

    def on_node(self, name, script):
        """What a script prints there, run as root and outside Slurm."""
        (first,) = Path(f"/proc/{self.nodes[name].pid}/task/{self.nodes[name].pid}/children").read_text().split()
        command = ["nsenter", "--target", first, "--mount", "--pid", "sh", "-c", script]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def start(self, *command):
        """Starts a command on the head node, as the ordinary user."""
        return start(command, env=self.environment, cwd=HOME, user=USER_ID, group=USER_ID, extra_groups=[])

    def run(self, *command):
        return finish(self.start(*command))

    def close(self):
        for name in list(self.nodes):
            self.lose_node(name)
        if self.controller:
            self.controller.kill()
            self.controller.wait()
        for cgroup in filter(Path.exists, self.cgroups):
            remove = ["find", cgroup, "-type", "d", "-delete"]
            wait_for(lambda c=remove: subprocess.run(c, capture_output=True, check=False).returncode == 0, "cgroups")
        shutil.rmtree(self.folder)
