#pragma once

#include <sycl/sycl.hpp>

/// Sets each value to its index squared, plus OFFSET.
void fill_with_squares(sycl::queue& queue, sycl::buffer<float>& values);
