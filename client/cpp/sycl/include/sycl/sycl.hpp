// SYCL 2020 for Tandem. docs/sycl.md lists what is supported.
#pragma once

#ifndef SYCL_LANGUAGE_VERSION
#define SYCL_LANGUAGE_VERSION 202012L
#endif
#define SYCL_IMPLEMENTATION_TANDEM 1
#define SYCL_DEVICE_COPYABLE 1
#define SYCL_FEATURE_SET_FULL 1

// Programs written for other implementations count on these coming with SYCL.
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numeric>
#include <optional>
#include <sstream>

// SYCL itself.
#include <sycl/accessor.hpp>
#include <sycl/atomic.hpp>
#include <sycl/buffer.hpp>
#include <sycl/builtins/common.hpp>
#include <sycl/builtins/integer.hpp>
#include <sycl/builtins/maths.hpp>
#include <sycl/builtins/relational.hpp>
#include <sycl/ext/oneapi/bfloat16_math.hpp>
#include <sycl/ext/oneapi/experimental/kernel_compiler.hpp>
#include <sycl/ext/oneapi/sub_group_mask.hpp>
#include <sycl/ext/oneapi/work_group.hpp>
#include <sycl/ext/tandem/frame_stream.hpp>
#include <sycl/group_algorithms.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/queue.hpp>
#include <sycl/reduction.hpp>
#include <sycl/stream.hpp>
#include <sycl/usm.hpp>
