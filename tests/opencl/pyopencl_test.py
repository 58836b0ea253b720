"""PyOpenCL's array library on the default device, checked against NumPy."""

import unittest

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from pyopencl import clmath, clrandom
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.scan import InclusiveScanKernel

COUNT = 100_003


class Arrays(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.context = cl.Context(dev_type=cl.device_type.DEFAULT)
        cls.queue = cl.CommandQueue(cls.context)
        cls.host = np.random.default_rng(1).integers(0, 100, COUNT).astype(np.int32)
        cls.array = cl_array.to_device(cls.queue, cls.host)

    def test_arithmetic(self):
        result = clmath.sqrt(self.array.astype(np.float64)) * 2 + 1
        np.testing.assert_allclose(result.get(), np.sqrt(self.host) * 2 + 1)

    def test_elementwise(self):
        result = cl_array.empty_like(self.array)
        ElementwiseKernel(self.context, "int a, int *x, int *y", "y[i] = a * x[i] + i")(3, self.array, result)
        np.testing.assert_array_equal(result.get(), 3 * self.host + np.arange(COUNT))

    def test_reduction(self):
        self.assertEqual(cl_array.dot(self.array, self.array).get(), self.host @ self.host)

    def test_scan(self):
        result = InclusiveScanKernel(self.context, np.int32, "a + b", neutral="0")(self.array.copy())
        np.testing.assert_array_equal(result.get(), np.cumsum(self.host))

    def test_random_numbers(self):
        numbers = clrandom.PhiloxGenerator(self.context, seed=1).uniform(self.queue, COUNT, np.float32).get()
        counts, _ = np.histogram(numbers, bins=10, range=(0, 1))
        np.testing.assert_allclose(counts, COUNT / 10, rtol=0.05)


if __name__ == "__main__":
    unittest.main()
