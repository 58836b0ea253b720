// oneMath's BLAS, LAPACK and DFT routines as nodes of the graph. Any C++ compiler will do. See docs/libraries.md.
#pragma once

#include <oneapi/math/blas.hpp>
#include <oneapi/math/dft.hpp>
#include <oneapi/math/lapack.hpp>
#include <sycl/sycl.hpp>
