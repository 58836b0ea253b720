"""What the Slurm tests share."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy

BUILD = Path(os.environ["TANDEM_BUILD"])
SOURCE = Path(__file__).resolve().parents[2]
CPUS = sorted(os.sched_getaffinity(0))


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return result


def start(command, **options):
    pipe = subprocess.PIPE
    return subprocess.Popen([str(word) for word in command], stdin=pipe, stdout=pipe, stderr=pipe, text=True, **options)


def finish(process, seconds=300):
    output, errors = process.communicate(timeout=seconds)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def output_of(process):
    """Fails the test unless the process succeeds."""
    outcome = finish(process)
    if outcome.returncode != 0:
        raise AssertionError(outcome)
    return outcome.stdout


def devices_in(listing, kind):
    """From the output of `tandem devices --json`."""
    return [device for device in json.loads(listing)["devices"] if device["kind"] == f"DEVICE_KIND_{kind}"]


def copy_walk(folder):
    """Returns the job file."""
    shutil.copy(SOURCE / "tests/slurm/walk.cl", folder)
    return shutil.copy(SOURCE / "tests/slurm/walk.toml", folder)


def members_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def check_walks(folder, seeds, steps=100):
    """Fails the test unless the folder has the right results of just these members of walk.toml."""
    factor, modulus = 1664525, 1 << 32
    numpy.testing.assert_equal(members_in(folder), sorted(f"walk-seed={seed}" for seed in seeds))
    power = pow(factor, steps, (factor - 1) * modulus)
    for seed in seeds:
        expected = [(power * (seed + item) + (power - 1) // (factor - 1)) % modulus for item in range(256)]
        numpy.testing.assert_array_equal(numpy.load(folder / f"walk-seed={seed}/states.npy"), expected)
