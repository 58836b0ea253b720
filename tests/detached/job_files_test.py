"""Job files and .npy files, as NumPy and people write them. The argument is the `tandem` to test."""

import os
import pathlib
import subprocess
import sys
import tempfile
import unittest

import numpy as np

TANDEM = sys.argv.pop(1)

KERNELS = """
typedef float real;
typedef struct { int count; float weight; } Terms;
kernel void scale(global float* x, float factor) { x[get_global_id(0)] *= factor; }
kernel void where(global int* x) { x[get_global_id(1) * get_global_size(0) + get_global_id(0)] = get_global_id(1); }
kernel void halve(global int* x, global int* goes_on, global int* rounds) { *x /= 2; *goes_on = *x > 1; ++*rounds; }
kernel void kinds(global float* out, char c, ulong u, float3 v, real r, Terms t, local float* a, local float* b) {
  a[0] = c; b[0] = u; out[0] = a[0]; out[1] = b[0]; out[2] = v.z; out[3] = r; out[4] = t.count * t.weight;
}
"""

SCALE = """\
program = "kernels.cl"
[parameters]
factor = 2
[array.x]
input = "x.npy"
output = "y.npy"
[[step]]
kernel = "scale"
range = "x.size"
arguments = ["x", "factor"]
"""


class JobFiles(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        pathlib.Path("kernels.cl").write_text(KERNELS)
        self.x = np.arange(12, dtype=np.float32).reshape(3, 4)
        np.save("x.npy", self.x)

    def submit(self, text, *arguments):
        pathlib.Path("job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return subprocess.run([TANDEM, "submit", "job.toml", *arguments], capture_output=True, text=True, check=False)

    def run_job(self, text, *arguments):
        done = self.submit(text, "--out", "out", "--overwrite", *arguments)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def assert_refused(self, text, line, cause, *arguments):
        done = self.submit(text, *arguments)
        self.assertEqual((done.returncode, done.stdout), (1, ""), cause)
        self.assertIn(f"job.toml:{line}: ", done.stderr)
        self.assertIn(cause, done.stderr)

    def test_every_type_and_order_comes_back_equal(self):
        random = np.random.default_rng(1)
        arrays, text = [], ""
        for code in "?bBhHiIqQefdgFDG":
            for byte_order in "<>":
                for order in "CF":
                    for _ in range(3):
                        shape = tuple(random.choice([0, 1, 2, 3, 5, 37], random.integers(5), p=[0.02] + [0.196] * 5))
                        values = random.random(shape) * 100 + (1j * random.random(shape) if code in "FDG" else 0)
                        array = np.asarray(values > 50 if code == "?" else values, byte_order + code, order)
                        name = f"a{len(arrays)}"
                        with open(name + ".npy", "wb") as file:
                            np.lib.format.write_array(file, array, (int(random.integers(1, 4)), 0))
                        text += f'[array.{name}]\ninput = "{name}.npy"\noutput = "{name}.npy"\n'
                        arrays.append((name, array))
        self.run_job(text)
        for name, array in arrays:
            back = np.load(f"out/{name}.npy")
            self.assertEqual((back.dtype, back.shape), (array.dtype.newbyteorder("<"), array.shape), name)
            self.assertTrue(back.flags.c_contiguous and np.array_equal(back, array), name)

    def test_inputs_are_converted_only_on_request(self):
        for code in [">f8", "i2", "f2", "g", "u8"]:
            np.save("x.npy", np.asfortranarray(self.x.astype(code)))
            self.assert_refused(SCALE, 10, 'type = "float32" converts an input')
            self.run_job(SCALE.replace("[array.x]", '[array.x]\ntype = "float32"'))
            np.testing.assert_array_equal(np.load("out/y.npy"), self.x * 2)
        np.save("x.npy", [1, 300])
        self.assert_refused('[array.x]\ntype = "uint8"\ninput = "x.npy"', 3, "uint8 cannot hold 300")

    def test_raw_files_and_ranges_in_numpys_order(self):
        np.zeros((3, 4), np.int32).tofile("x.bin")
        self.run_job("""program = "kernels.cl"
            array.x = { input = "x.bin", type = "int32", shape = [3, 4], output = "rows" }
            step = [{ kernel = "where", range = "x", group = [2, 1], arguments = ["x"] }]""")
        np.testing.assert_array_equal(np.fromfile("out/rows", np.int32), np.repeat([0, 1, 2], 4))

    def test_every_kind_of_argument(self):
        self.run_job("""program = "kernels.cl"
            array.out = { type = "float32", shape = 5, output = "out.npy" }
            [[step]]
            kernel = "kinds"
            range = 1
            arguments = ["out", -3, 1e10, [1, 2, 2.5], { float32 = 7 }, [{ int32 = 3 }, { float32 = 0.5 }],
                         { local = 4 }, { local = 4 }]""")
        np.testing.assert_array_equal(np.load("out/out.npy"), [-3, 1e10, 2.5, 7, 1.5])

    def test_every_kind_of_step(self):
        self.run_job("""program = "kernels.cl"
            array.x = { type = "int32", shape = [], fill = 1000 }
            array.goes_on = { like = "x", fill = true }
            array.rounds = { like = "x", output = "rounds.npy" }
            array.last = { like = "x", output = "last.npy" }
            array.z = { type = "complex64", shape = 2, fill = [1, -2], output = "z.npy" }
            [[step]]
            while = "goes_on"
            [[step.body]]
            repeat = 2
            body = [{ kernel = "halve", range = 1, arguments = ["x", "goes_on", "rounds"] }]
            [[step]]
            if = "goes_on"
            body = [{ fill = "last", value = -1 }]
            else = [{ copy = "rounds", to = "last" }]""")
        self.assertEqual([np.load(f"out/{name}.npy") for name in ["rounds", "last"]], [10, 10])
        np.testing.assert_array_equal(np.load("out/z.npy"), [1 - 2j] * 2)

    def test_a_sweep_varies_arguments_files_and_build_options(self):
        np.save("w.npy", -self.x)
        pathlib.Path("step.h").write_text("#define STEP(x) ((x) + OFFSET)\n")
        text = SCALE.replace("x.npy", "{file}.npy").replace(
            'program = "kernels.cl"',
            """options = "-DOFFSET={offset}"
               source = '#include "step.h"\nkernel void scale(global float* x, float f) { x[get_global_id(0)] *= STEP(f); }'
               sweep = { file = ["x", "w"], offset = { from = 0, to = 10, step = 10 } }""".replace("'", "'''"),
        )
        self.assertEqual(self.submit(text, "--dry-run").stdout.splitlines()[1], "1 job-file=x-offset=10")
        self.run_job(text, "--set", "factor=[0.5, 3]")
        self.assertEqual(len(os.listdir("out")), 8)
        np.testing.assert_array_equal(np.load("out/job-factor=0.5-file=w-offset=10/y.npy"), -self.x * 10.5)
        self.assert_refused(text, 8, "(in member 2, job-file=v-offset=0)", "--set", 'file=["x", "v"]')
        self.assertIn("no job file has that", self.submit(text, "--set", "fator=1").stderr)

    def test_values_keep_their_spelling_in_names(self):
        text = 'name = "été/1"\nsweep = { real = [1.0], text = ["a"] }\n' + SCALE
        self.assertEqual(self.submit(text, "--dry-run", "--set", "text=1.10").stdout, "0 été_1-real=1.0-text=1.10\n")

    def test_spirv(self):
        pathlib.Path("scale.cl").write_text(KERNELS.splitlines()[3])
        subprocess.run([TANDEM, "compile", "scale.cl", "-o", "scale.spv"], check=True)
        self.run_job(SCALE.replace("kernels.cl", "scale.spv").replace('"factor"]', '{ float32 = "factor" }]'))
        np.testing.assert_array_equal(np.load("out/y.npy"), self.x * 2)

    def test_files_as_people_save_them(self):
        pathlib.Path("kernels.cl").write_bytes(KERNELS.replace("\n", "\r\n").encode("utf-8-sig"))
        self.run_job(("# é\n\n" + SCALE.replace("\n", "  \n\n").strip()).replace("\n", "\r\n").encode("utf-8-sig"))
        np.testing.assert_array_equal(np.load("out/y.npy"), self.x * 2)
        self.assert_refused(SCALE.encode("utf-16"), 1, "save it as UTF-8")
        self.assert_refused(("\n# é\n" + SCALE).encode("cp1252"), 2, "utf-8")
        self.assert_refused("", 1, "no [array.NAME]")

    def test_a_wrong_job_file_gets_its_line_and_the_cause(self):
        for old, new, line, cause in [
            ('"scale"', '"scale', 8, "string"),
            ('"scale"', '"skale"', 8, "its kernels are scale, where"),
            ("kernels.cl", "none.cl", 1, "No such file"),
            ("x.npy", "none.npy", 5, "No such file"),
            ("output", "ouptut", 6, 'unknown key "ouptut"'),
            ("y.npy", "../y.npy", 6, "a name has"),
            ("[[step]]", "[step]", 7, "double brackets"),
            ('range = "x.size"', "", 7, "needs `range`"),
            ("x.size", "x.length", 9, "x.shape[1], x.size"),
            ('"x.size"', "-1", 9, "a whole number"),
            ('"x.size"', "[1, 1, 1, 1]", 9, "1 to 3 dimensions"),
            ('"x.size"', '"x.size"\ngroup = 5', 10, "must divide"),
            (', "factor"]', "]", 10, "scale(float* x, float factor) takes 2 arguments, not 1"),
            ('["x", "factor"]', '["factor", "x"]', 10, "argument 1 of scale (float* x) needs an array's name"),
            ('"factor"]', '"x"]', 10, "x is an array"),
            ("factor = 2", "factor = [1, 2]", 3, "belongs under [sweep]"),
            ("factor = 2", 'factor = "2,5"', 10, 'not the text "2,5"'),
            ('input = "x.npy"', 'type = "float"\nshape = 1', 5, "float16, float32"),
            ('input = "x.npy"', 'type = "float32"\nshape = [1e3]', 6, "not 1000.0"),
            ('input = "x.npy"', 'type = "float32"\nshape = [100000000, 100000000]', 4, "at most 4 TiB"),
            ('input = "x.npy"', 'input = "x.npy"\nshape = [4, 3]', 5, "it holds float32 (3, 4)"),
            ('"x.npy"', '{ job = 99999, result = "y.npy" }', 5, "no detached job 99999"),
            ("[parameters]", "[sweep]\na = { from = 1, to = 9999999 }\n[parameters]", 3, "at most 1000000 members"),
        ]:
            with self.subTest(new):
                self.assert_refused(SCALE.replace(old, new), line, cause)
        inline = SCALE.replace('program = "kernels.cl"', "source = '''\n\nkernel void scale() { oops; }\n'''")
        self.assert_refused(inline, 1, "job.toml:3:23: error")

    def test_a_wrong_array_file_gets_the_cause(self):
        whole = pathlib.Path("x.npy").read_bytes()
        np.savez("z.npz", x=self.x)
        for content, cause in [
            (whole[:-1], "cut short"),
            (whole[:20], "cut short in its header"),
            (whole + whole, "follow its header"),
            (b"", "does not start as"),
            (pathlib.Path("z.npz").read_bytes(), ".npz archive"),
        ]:
            pathlib.Path("x.npy").write_bytes(content)
            self.assert_refused(SCALE, 5, cause)
        for array, cause in [
            (np.array([None]), "Python objects"),
            (np.zeros(2, "i4,f4"), "records"),
            (np.array(["text"]), '"<U4"'),
        ]:
            np.save("x.npy", array)
            self.assert_refused(SCALE, 5, cause)


unittest.main()
