#include "tests/executor/random_graph.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace tandem::daemon {
namespace {

constexpr std::size_t lasting_arrays = 4;
/// Slices are whole rows of this many words.
constexpr std::int64_t width = 16;

/// What a work-item sees.
struct Item {
  std::uint32_t* out;
  const std::uint32_t* in;
  std::int64_t n;
  std::uint32_t salt;
  std::int64_t i;
  std::int64_t x;
  std::int64_t y;
};

std::int64_t clamp(std::int64_t value, std::int64_t least, std::int64_t greatest) {
  return std::clamp(value, least, greatest);
}
void atomic_add(std::uint32_t* place, std::uint32_t value) { *place += value; }

/// A kernel, and the same code compiled for the host.
struct Shape {
  enum Range : std::uint8_t { exact, rounded_up, rows };

  Range range;
  bool overwrites;
  const char* source;
  void (*model)(const Item&);
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SHAPE(range, overwrites, ...)                                 \
  Shape {                                                             \
    Shape::range, overwrites, #__VA_ARGS__, [](const Item& item) {    \
      [[maybe_unused]] const auto [out, in, n, salt, i, x, y] = item; \
      __VA_ARGS__;                                                    \
    }                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// Pipelines are made of the first few.
constexpr std::size_t pipeline_shapes = 4;
const std::array shapes {
  SHAPE(exact, true, out[i] = in[i] * 3 + salt),
      SHAPE(exact, true, out[i] = in[clamp(i - 2, 0L, n - 1)] + 2 * in[i] + 5 * in[clamp(i + 1, 0L, n - 1)]),
      SHAPE(rows, true,
            out[i] = in[clamp(y - 1, 0L, n / 16 - 1) * 16 + x] ^ 3 * in[clamp(y + 1, 0L, n / 16 - 1) * 16 + x]),
      SHAPE(exact, true, out[n - 1 - i] = in[n - 1 - i] + salt),
      SHAPE(rounded_up, false, if (i < n) out[i] = out[i] * 5 + in[i]),
      SHAPE(exact, true, out[i] = in[n - 1 - i] + salt), SHAPE(exact, true, out[i] = in[(i * 7 + salt) % n]),
      SHAPE(exact, true, out[i] = in[in[i] % n] + 1), SHAPE(exact, true, out[(i + salt) % n] = in[i]),
      SHAPE(exact, false, if (in[i] % 3 == 0) out[i] = in[i] + salt),
      SHAPE(rounded_up, false, if (i < n / 2) out[2 * i] = in[i] + out[2 * i + 1]),
      SHAPE(rows, true, out[x * (n / 16) + y] = in[i]), SHAPE(exact, false, atomic_add(out + in[i] % 16, salt)),
};

}  // namespace

RandomGraph::Kernels::Kernels(Rig& rig)
    : partial_sums(rig.kernel(R"(
          kernel void k(global uint* partials, global const uint* in) {
            local uint values[16];
            values[get_local_id(0)] = in[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) {
              uint sum = 0;
              for (int each = 0; each < 16; ++each) sum += values[each];
              partials[get_group_id(0)] = sum;
            }
          })")),
      combine(rig.kernel(R"(
          kernel void k(global uint* total, global const uint* partials, long count) {
            for (long each = 0; each < count; ++each) *total = *total * 3 + partials[each];
          })")) {
  for (const Shape& shape : daemon::shapes) {
    shapes.push_back(
        rig.kernel(std::string("kernel void k(global uint* out, global const uint* in, long n, long wide_salt) {") +
                   "uint salt = wide_salt; long x = get_global_id(0), y = get_global_id(1);" +
                   (shape.range == Shape::rows ? "long i = y * 16 + x;" : "long i = x;") + shape.source + ";}"));
  }
}

RandomGraph::RandomGraph(Rig& rig, const Kernels& kernels, unsigned seed, std::vector<std::uint32_t> devices,
                         const std::function<void()>& meanwhile)
    : rig_(rig), kernels_(kernels), random_(seed), devices_(std::move(devices)), device_(devices_.front()) {
  for (const auto kind :
       {v1::MEMORY_KIND_BUFFER, v1::MEMORY_KIND_BUFFER, v1::MEMORY_KIND_DEVICE, v1::MEMORY_KIND_SHARED}) {
    fill({&allocate(words, kind), 0, words});
  }
  for (int count = 0; count < 50; ++count) {
    add_random_nodes();
    if (meanwhile) {
      meanwhile();
    }
  }
  for (Array& array : arrays_) {
    download({&array, 0, words});
    rig_.submit(Step::release(array.address));
  }
}

void RandomGraph::check() {
  std::string graph;
  for (const auto& [node, text] : nodes_) {
    graph += "\n" + text;
    ASSERT_EQ(rig_.wait(node).message(), "") << graph;
  }
  for (const auto& [node, expected] : downloads_) {
    const std::string data = rig_.data(node, expected.size());
    ASSERT_TRUE(data == expected) << "node " << node << " differs from its word "
                                  << (std::ranges::mismatch(data, expected).in1 - data.begin()) / 4 << graph;
  }
}

/// Orders the node behind exactly those that it conflicts with. Half the nodes declare nothing, so that nodes which
/// write different parts of an array are unordered although their footprints may overlap.
std::uint64_t RandomGraph::submit(std::string_view what, Step step, const Accesses& accesses) {
  const bool declares = random_() % 2 == 0;
  for (const auto& [slice, mode] : accesses) {
    if (declares) {
      step.access(slice.address(), 4 * slice.count, mode);
    }
    for (const Touch& touch : slice.array->touches) {
      if ((touch.writes || mode != v1::ACCESS_MODE_READ) && touch.begin < slice.begin + slice.count &&
          slice.begin < touch.end && !(declares && declaring_.contains(touch.node))) {
        step.after(touch.node);
      }
    }
  }
  const std::uint64_t node = rig_.submit(step.on(device_));
  std::string& text = nodes_[node] = fmt::format("{}: {} on {}{}", node, what, device_, declares ? ", declared" : "");
  for (const auto& [slice, mode] : accesses) {
    text += fmt::format("; {} words from {} of {:#x}", slice.count, slice.begin, slice.array->address);
    slice.array->touches.push_back({node, slice.begin, slice.begin + slice.count, mode != v1::ACCESS_MODE_READ});
  }
  if (declares) {
    declaring_.insert(node);
  }
  return node;
}

RandomGraph::Array& RandomGraph::allocate(std::size_t count, v1::MemoryKind kind) {
  return arrays_.emplace_back(Array{rig_.allocate(4 * count, kind), Words(count)});
}

void RandomGraph::release(const Array& array) {
  rig_.submit(Step::release(array.address));
  arrays_.remove_if([&](const Array& each) { return &each == &array; });
}

RandomGraph::Slice RandomGraph::pick(std::size_t count, const Slice* apart_from) {
  for (;;) {
    Array& array = *std::next(arrays_.begin(), static_cast<std::ptrdiff_t>(random_() % lasting_arrays));
    const std::size_t begin = random_() % (words - count + 1);
    if (apart_from == nullptr || apart_from->array != &array || begin >= apart_from->begin + apart_from->count ||
        apart_from->begin >= begin + count) {
      return {&array, begin, count};
    }
  }
}

void RandomGraph::fill(const Slice& to) {
  const auto value = static_cast<std::uint32_t>(random_());
  std::ranges::fill(to.model(), value);
  submit("fill", Step::fill(to.address(), 4 * to.count, bytes_of(Words{value})), {{to, v1::ACCESS_MODE_DISCARD_WRITE}});
}

void RandomGraph::upload(const Slice& to) {
  std::ranges::generate(to.model(), std::ref(random_));
  const std::string data = bytes_of(Words(to.model().begin(), to.model().end()));
  const Accesses accesses{{to, v1::ACCESS_MODE_DISCARD_WRITE}};
  if (to.count < 1000) {
    submit("upload", Step::upload(to.address(), data), accesses);
  } else {
    rig_.send_chunks(submit("upload", Step::upload(to.address(), data.size(), v1::UPLOAD_MODE_EAGER), accesses), data);
  }
}

void RandomGraph::download(const Slice& from) {
  downloads_[submit("download", Step::copy(0, from.address(), 4 * from.count), {{from, v1::ACCESS_MODE_READ}})] =
      bytes_of(Words(from.model().begin(), from.model().end()));
}

void RandomGraph::copy(const Slice& to, const Slice& from) {
  std::ranges::copy(from.model(), to.model().begin());
  submit("copy", Step::copy(to.address(), from.address(), 4 * to.count),
         {{to, v1::ACCESS_MODE_DISCARD_WRITE}, {from, v1::ACCESS_MODE_READ}});
}

void RandomGraph::launch(std::size_t shape_index, const Slice& to, const Slice& from) {
  const Shape& shape = shapes.at(shape_index);
  const auto n = static_cast<std::int64_t>(to.count);
  const std::uint32_t salt = random_() % 1000;
  for (std::int64_t i = 0; i < n; ++i) {
    shape.model({to.model().data(), from.model().data(), n, salt, i, i % width, i / width});
  }
  const std::vector<std::uint64_t> range =
      shape.range == Shape::rows ? std::vector<std::uint64_t>{width, to.count / width}
                                 : std::vector<std::uint64_t>{to.count + (shape.range == Shape::exact ? 0 : 48)};
  submit(shape.source,
         Step::launch(kernels_.shapes[shape_index], {to.address(), from.address(), to.count, salt}, range),
         {{to, shape.overwrites ? v1::ACCESS_MODE_DISCARD_WRITE : v1::ACCESS_MODE_READ_WRITE},
          {from, v1::ACCESS_MODE_READ}});
}

void RandomGraph::reduce(const Slice& from) {
  const Slice total = pick(1, &from);
  const std::size_t groups = from.count / width;
  for (std::size_t group = 0; group < groups; ++group) {
    const auto values = from.model().subspan(group * width, width);
    total.model()[0] = total.model()[0] * 3 + std::accumulate(values.begin(), values.end(), 0U);
  }
  const Array& partials = allocate(groups, v1::MEMORY_KIND_BUFFER);
  Step step = Step::launch(kernels_.partial_sums, {partials.address, from.address()}, {from.count}, {width});
  v1::Reductions& reductions = *step.node.mutable_kernel()->mutable_reductions();
  *reductions.mutable_combine() =
      Step::launch(kernels_.combine, {total.address(), partials.address, groups}, {1}).node.kernel().launch();
  reductions.add_partials()->set_address(partials.address);
  reductions.mutable_partials(0)->set_bytes(4 * groups);
  submit("reduction", step, {{total, v1::ACCESS_MODE_READ_WRITE}, {from, v1::ACCESS_MODE_READ}});
  release(partials);
}

/// Time steps between two slices, or stages joined by temporaries.
void RandomGraph::add_pipeline(const Slice& to, const Slice& from) {
  if (random_() % 2 == 0) {
    const std::size_t shape = random_() % pipeline_shapes;
    for (std::size_t step = 1 + random_() % 6; step > 0; --step) {
      step % 2 == 0 ? launch(shape, to, from) : launch(shape, from, to);
    }
    return;
  }
  Array& temporary = allocate(to.count, v1::MEMORY_KIND_BUFFER);
  const Slice between{&temporary, 0, to.count};
  launch(random_() % pipeline_shapes, between, from);
  random_() % 4 == 0 ? reduce(between) : launch(random_() % pipeline_shapes, to, between);
  release(temporary);
}

void RandomGraph::add_random_nodes() {
  if (random_() % 3 == 0) {
    device_ = devices_[random_() % devices_.size()];
  }
  const std::size_t count = width * (1 + random_() % ((random_() % 3 == 0 ? words : 2000) / width));
  const Slice to = pick(count);
  const Slice from = pick(count, &to);
  switch (random_() % 12) {
    case 0:
      return random_() % 2 == 0 ? fill(to) : copy(to, from);
    case 1:
    case 2:
      return upload(to);
    case 3:
      return download(from);
    case 4:
      return reduce(from);
    case 5:
    case 6:
    case 7:
      return add_pipeline(to, from);
    default:
      return launch(random_() % shapes.size(), to, from);
  }
}

}  // namespace tandem::daemon
