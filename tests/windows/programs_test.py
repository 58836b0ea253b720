"""tandem.exe and the examples under Wine. with-wine and with-daemon --tls set up the environment."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

WINDOWS = Path(os.environ["WINDOWS_BUILD"])
LINUX = Path(os.environ["LINUX_BUILD"])
PROFILE = Path(os.environ["TANDEM_PROFILE"])
EXAMPLES = Path(__file__).parents[2] / "examples"
# No single code page has all of these.
ODD_NAME = "Größe 数 ж"


class Programs(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = dict(os.environ)

    def start(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120, check=False
        )

    def output(self, *command: str | Path) -> str:
        outcome = self.start(*command)
        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)
        return outcome.stdout

    def tandem(self, *words: str | Path) -> str:
        return self.output("wine", WINDOWS / "bin/tandem.exe", *words)

    def example(self, name: str, *words: str) -> str:
        return self.output("wine", WINDOWS / f"examples/{name}.exe", *words)

    def expect_refusal(self, reason: str, *words: str) -> None:
        outcome = self.start("wine", WINDOWS / "bin/tandem.exe", *words)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn(reason, outcome.stdout + outcome.stderr)

    def test_examples_run(self) -> None:
        self.assertIn("1.5 + 2 = 3.5 on ", self.example("vector_add"))
        self.assertIn("energy -0.4", self.example("nbody", "301", "40"))
        for name in ("conjugate_gradients", "cascade", "image_pipeline"):
            self.assertNotEqual(self.example(name), "", name)
        self.assertEqual((self.folder / "cartoon.png").read_bytes()[:8], b"\x89PNG\r\n\x1a\n")

    def test_results_are_those_of_a_linux_program(self) -> None:
        expected = self.output(LINUX / "examples/heat_equation", "37", "25").split("checksum ")[1][:16]
        self.assertIn(f"checksum {expected}", self.example("heat_equation", "37", "25"))

    def test_a_program_leaves_a_job_and_another_collects_it(self) -> None:
        job = self.example("detached_eigenvalue", "submit", "64").split()[-1]
        self.assertIn("found 1686.17; in theory 1686.17", self.example("detached_eigenvalue", "collect", job))

    def test_exit_finishes_the_work_and_closes_the_job(self) -> None:
        printed = self.output("wine", WINDOWS / "tests/timings.exe")
        print("\n" + printed)
        self.assertIn("the last task ran", printed)
        self.assertNotIn("timings", self.tandem("jobs"))

    def test_the_driver_compiles_and_links(self) -> None:
        compiler = (LINUX / "bin/tandem-c++", "--target=x86_64-w64-mingw32", "-fsycl")
        self.output(*compiler, "-std=c++17", "-include", "windows.h", EXAMPLES / "vector_add.cpp", "-o", "sum.exe")
        self.assertIn("1.5 + 2 = 3.5", self.output("wine", "sum.exe"))

        (self.folder / "wide.cpp").write_text(
            "#include <sycl/sycl.hpp>\n"
            "void run(sycl::queue q, long double* x) { q.single_task([=] { *x = *x * *x; }); }\n"
        )
        self.assertIn("long double", self.start(*compiler, "-c", "wide.cpp").stderr)

    def test_a_login_is_stored_and_used(self) -> None:
        del self.environment["TANDEM_PROFILE"]
        for stored in Path(os.environ["WINEPREFIX"]).glob("drive_c/users/*/AppData/Roaming/tandem"):
            shutil.rmtree(stored)
        self.expect_refusal("then run `tandem login FILE` or set TANDEM_PROFILE", "devices")

        shutil.copy(PROFILE, self.folder / ODD_NAME)
        self.assertIn(r"AppData\Roaming\tandem\profile.json", self.tandem("login", ODD_NAME))
        self.assertIn("the login stored in", self.tandem("devices"))
        self.assertIn("3.5", self.example("vector_add"))

    def test_detached_jobs_give_the_files_that_linux_gets(self) -> None:
        shutil.copytree(EXAMPLES / "jobs", self.folder / ODD_NAME)
        self.tandem("submit", f"{ODD_NAME}\\heat.toml", "--set", "rate=0.1", "--set", "size=1024", "--set", "rounds=5")
        job = json.loads(self.tandem("jobs", "--json"))["detached"][-1]["job"]
        self.tandem("wait", job)
        self.assertNotEqual(self.tandem("logs", job), "")
        self.output(LINUX / "bin/tandem", "results", job, "--out", "linux")

        result = self.folder / ODD_NAME / "plate.npy"
        result.write_text("older")
        self.expect_refusal("--overwrite", "results", job, "--out", ODD_NAME)
        self.tandem("results", job, "--out", ODD_NAME, "--overwrite")
        self.assertEqual(result.read_bytes(), (self.folder / "linux/plate.npy").read_bytes())

    def test_a_sweep_gets_a_folder_for_each_member(self) -> None:
        self.tandem("submit", EXAMPLES / "jobs/heat.toml", "--set", "rounds=5", "--out", "plates")
        self.assertEqual(len(list(self.folder.glob("plates/*/plate.npy"))), 3)

    def test_included_files_are_found(self) -> None:
        (self.folder / ODD_NAME).mkdir()
        (self.folder / ODD_NAME / "seven.h").write_bytes(b"#define SEVEN 7\r\n")
        (self.folder / "main.cl").write_text('#include "seven.h"\nkernel void run(global int* x) { *x = SEVEN; }\n')
        self.tandem("compile", "main.cl", "-I", "Z:" + str(self.folder / ODD_NAME).replace("/", "\\"), "-o", "main.spv")
        self.assertEqual((self.folder / "main.spv").read_bytes()[:4], b"\x03\x02\x23\x07")

    def test_a_trace_is_written(self) -> None:
        self.environment["TANDEM_TRACE"] = f"{ODD_NAME}.json"
        self.example("vector_add")
        self.assertTrue(json.loads((self.folder / f"{ODD_NAME}.json").read_bytes())["traceEvents"])

    def test_the_doctor_examines_the_connection(self) -> None:
        self.assertIn("No problems found", self.tandem("doctor", "--self-test"))
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            profile = json.loads(PROFILE.read_text()) | {"address": f"127.0.0.1:{unused.getsockname()[1]}"}
            (self.folder / "down.json").write_text(json.dumps(profile))
            self.environment["TANDEM_PROFILE"] = "down.json"
            self.expect_refusal("nothing listens on port", "doctor")

    def test_what_needs_a_local_daemon_is_refused_by_name(self) -> None:
        for words in (("user", "add", "bob", "--out", "bob.json"), ("run", "program"), ("sweep", "job.toml")):
            self.expect_refusal(f"`tandem {words[0]}` works only on Linux", *words)
        self.environment["TANDEM_SERVER"] = "unix:tandemd.sock"
        self.expect_refusal("no daemon runs on Windows", "devices")


if __name__ == "__main__":
    unittest.main()
