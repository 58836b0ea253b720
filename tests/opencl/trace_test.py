"""TANDEM_PLAN and TANDEM_TRACE. Each test runs one of the jobs below in a process of its own, and reads the plan with
Graphviz and the timeline as JSON."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pyopencl as cl

SVG = "{http://www.w3.org/2000/svg}"
ODD_NAME = r'a"<B>&amp;\N]>}{ é'
ODD_MODULE = f"""
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %odd {json.dumps(ODD_NAME, ensure_ascii=False)}
%void = OpTypeVoid
%type = OpTypeFunction %void
%odd = OpFunction %void None %type
%start = OpLabel
OpReturn
OpFunctionEnd
"""
SOURCE = """
kernel void first(global const int* x, global int* y) { y[get_global_id(0)] = x[get_global_id(0)] + 1; }
kernel void second(global const int* x, global int* y) { y[get_global_id(0)] = x[get_global_id(0)] * 2; }
kernel void wild(global const int* x, global int* y) { *(global int*)(long)x[0] = y[0]; }
"""


class Job:
    def __init__(self, items: int = 1024, device: int = 0) -> None:
        self.context = cl.Context([cl.get_platforms()[0].get_devices()[device]])
        self.queue = cl.CommandQueue(self.context)
        self.kernels = {
            kernel.function_name: kernel for kernel in cl.Program(self.context, SOURCE).build().all_kernels()
        }
        self.host = np.zeros(items, np.int32)

    def buffer(self) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, self.host.nbytes)

    def upload(self) -> cl.Buffer:
        buffer = self.buffer()
        cl.enqueue_copy(self.queue, buffer, self.host)
        return buffer

    def launch(self, name: str, source: cl.Buffer, target: cl.Buffer | None = None, items: int = 0) -> cl.Buffer:
        target = target or self.buffer()
        self.kernels[name].set_args(source, target)
        cl.enqueue_nd_range_kernel(self.queue, self.kernels[name], (items or self.host.size,), None)
        return target


def pipeline_on_last_device() -> None:
    job = Job(1 << 18, device=-1)
    middle = job.launch("first", job.upload())
    job.queue.finish()
    cl.enqueue_copy(job.queue, job.host, job.launch("second", middle))


def fused_chain() -> None:
    """Repeats until the fused kernel has been compiled and used."""
    job = Job(1 << 22, device=1)
    data = job.upload()
    for _ in range(1000):
        cl.enqueue_marker(job.queue, [gate := cl.UserEvent(job.context)])
        job.launch("second", job.launch("first", data), data)
        gate.set_status(cl.command_execution_status.COMPLETE)
        job.queue.finish()
        if "fused into" in Path(os.environ["TANDEM_PLAN"]).read_text():
            return


def ping_pong() -> None:
    job = Job(16)
    ping, pong = job.upload(), job.buffer()
    job.kernels["first"].set_args(ping, pong)
    job.kernels["second"].set_args(pong, ping)
    for kernel in [job.kernels["first"], job.kernels["second"]] * 55_000:
        cl.enqueue_nd_range_kernel(job.queue, kernel, (16,), None)


def ever_different() -> None:
    job = Job()
    data = job.upload()
    for items in range(1, 501):
        data = job.launch("first", data, items=items)


def odd_name() -> None:
    job = Job()
    module = subprocess.check_output(["spirv-as", "--target-env", "spv1.1", "-o", "-", "-"], input=ODD_MODULE.encode())
    # PyOpenCL would paste the name into Python source.
    with mock.patch.object(cl.Kernel, "_setup"):
        kernel = cl.Program(job.context, module).build().all_kernels()[0]
    cl.enqueue_nd_range_kernel(job.queue, kernel, (1,), None)


def failure() -> None:
    job = Job()
    cl.enqueue_marker(job.queue, [gate := cl.UserEvent(job.context)])
    gate.set_status(-7)
    try:
        job.queue.finish()
    finally:
        os.kill(os.getpid(), signal.SIGKILL)


def crash() -> None:
    job = Job(device=1)
    job.launch("second", job.launch("wild", job.upload(), items=1))
    try:
        job.queue.finish()
    finally:
        os.kill(os.getpid(), signal.SIGKILL)


def killed_while_waiting() -> None:
    job = Job()
    cl.enqueue_marker(job.queue, [gate := cl.UserEvent(job.context)])
    job.launch("first", job.buffer())
    while gate and "first" not in Path(os.environ["TANDEM_PLAN"]).read_text():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGKILL)


def run(job: Callable[[], None], **files: str) -> str:
    command = [sys.executable, __file__, job.__name__]
    return subprocess.run(command, env=os.environ | files, stderr=subprocess.PIPE, text=True, check=False).stderr


class Seen:
    """What a job's two files show. A box's or an arrow's lines are the text that Graphviz draws for it."""

    def __init__(self, job: Callable[[], None]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            plan, timeline = f"{folder}/plan.dot", f"{folder}/timeline.json"
            self.errors = run(job, TANDEM_PLAN=plan, TANDEM_TRACE=timeline)
            picture = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", plan]))
            events: list[dict[str, Any]] = json.loads(Path(timeline).read_text())["traceEvents"]

        def lines(kind: str) -> list[tuple[str, list[str]]]:
            groups = (group for group in picture.iter(f"{SVG}g") if group.get("class") == kind)
            return [
                (g.findtext(f"{SVG}title", ""), [text.text or "" for text in g.findall(f"{SVG}text")]) for g in groups
            ]

        names = {key: texts[0] for key, texts in lines("node")}
        self.caption = " ".join(lines("graph")[0][1])
        self.clusters = [texts[0] for _, texts in lines("cluster")]
        self.boxes = [(texts[0], " ".join(texts[1:])) for _, texts in lines("node")]
        self.arrows = {tuple(names[end] for end in key.split("->")): " ".join(texts) for key, texts in lines("edge")}

        titles = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["ph"] == "M"}
        self.threads: dict[tuple[str, str, int], list[dict[str, Any]]] = defaultdict(list)
        for event in events:
            if event["ph"] == "X":
                self.threads[titles[event["pid"], 0], titles[event["pid"], event["tid"]], event["tid"]].append(event)

    def box(self, name: str) -> str:
        return " ".join(details for title, details in self.boxes if title == name)

    def slices(self, process: str, track: str) -> list[dict[str, Any]]:
        found = (each for key, each in self.threads.items() if key[0].startswith(process) and key[1] == track)
        return sorted((event for events in found for event in events), key=lambda event: event["ts"])

    def names(self, process: str, track: str) -> list[str]:
        return [event["name"] for event in self.slices(process, track)]


class Seeing(unittest.TestCase):
    def see(self, job: Callable[[], None]) -> Seen:
        seen = Seen(job)
        for events in seen.threads.values():
            self.assertTrue(
                all(one["ts"] + one["dur"] < then["ts"] for one, then in pairwise(events)), "slices overlap"
            )
        return seen

    def test_the_plan_follows_the_data_and_the_timeline_has_a_track_for_each_part(self) -> None:
        seen = self.see(pipeline_on_last_device)
        self.assertEqual(
            seen.arrows,
            {
                ("upload", "first"): "m1 (1 MiB)",
                ("first", "second"): "m2 (1 MiB)",
                ("second", "download"): "m3 (1 MiB)",
            },
        )
        self.assertRegex(seen.box("first"), "262144 work-items .* on device 2")
        self.assertEqual(seen.names("device 2", "commands"), ["first", "second"])
        self.assertIn("first", seen.names("device 2", "link to the device"))
        self.assertEqual(seen.names("client", "uploads") + seen.names("client", "downloads"), ["upload", "download"])
        self.assertRegex(" ".join(seen.names("compiler", "awaited")), "build a program.*analyse first.*compile first")
        self.assertNotIn("analyse ", seen.names("compiler", "awaited"))
        upload, kernel = seen.slices("client", "uploads")[0], seen.slices("device 2", "commands")[0]
        self.assertLess(upload["ts"] + upload["dur"], kernel["ts"])

    def test_chains_fusions_and_temporaries_are_marked(self) -> None:
        seen = self.see(fused_chain)
        self.assertEqual(set(seen.clusters), {"chain", "fused into one kernel"})
        self.assertIn("temporary", seen.arrows["first", "second"])
        self.assertIn("chain from first", seen.names("device 1", "commands"))

    def test_repeats_fold_into_a_loop_and_every_command_is_counted(self) -> None:
        seen = self.see(ping_pong)
        self.assertLessEqual({("first", "second"), ("second", "first")}, set(seen.arrows))
        self.assertLess(len(seen.boxes), 20)
        self.assertIn("110001 commands", seen.caption)
        self.assertLess(sum(map(len, seen.threads.values())), 101_000)

    def test_commands_that_all_differ_fold_by_kernel(self) -> None:
        seen = self.see(ever_different)
        self.assertIn("501 commands A box holds all with the same kernel", seen.caption)
        self.assertLess(len(seen.boxes), 6)

    def test_names_stay_text(self) -> None:
        seen = self.see(odd_name)
        self.assertIn(ODD_NAME, dict(seen.boxes))
        self.assertIn(ODD_NAME, seen.names("device", "commands"))

    def test_a_failure_is_saved_before_the_program_hears_of_it(self) -> None:
        self.assertRegex(self.see(failure).box("step in the client"), "failed: .*-7")

    def test_a_crash_leaves_both_files_with_what_was_cut_short(self) -> None:
        seen = self.see(crash)
        self.assertRegex(seen.caption, "The job ended: .*kernel 'wild' crashed")
        self.assertIn("unfinished", seen.box("wild"))
        self.assertRegex(seen.names("client", "steps")[-1], "kernel 'wild' crashed")

    def test_a_job_that_hangs_shows_what_waits_for_what(self) -> None:
        seen = self.see(killed_while_waiting)
        self.assertLessEqual({("step in the client", "marker"), ("marker", "first")}, set(seen.arrows))
        self.assertIn("unfinished", seen.box("first"))

    def test_a_file_that_cannot_serve_is_named(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.assertIn(f"TANDEM_PLAN: cannot write {folder}/no/plan", run(odd_name, TANDEM_PLAN=f"{folder}/no/plan"))
            self.assertIn("both name", run(odd_name, TANDEM_PLAN=f"{folder}/one", TANDEM_TRACE=f"{folder}/./one"))


if __name__ == "__main__":
    if len(sys.argv) == 2 and sys.argv[1].islower():
        globals()[sys.argv[1]]()
    else:
        unittest.main()
