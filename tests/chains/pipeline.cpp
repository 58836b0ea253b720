#include "tests/chains/pipeline.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>

namespace tandem::daemon {
namespace {

enum class Shape : std::uint8_t { point, line, half_line, long_line, plane, wide_plane, groups };

struct Source {
  Shape shape;
  bool in_place;
  const char* body;
};

const std::map<std::string, Source>& sources() {
  static const std::map<std::string, Source> all{
      {"map", {Shape::line, true, "out[x] = a[x] * 3 + c;"}},
      {"zip", {Shape::line, true, "out[x] = a[x] ^ (b[x] >> 1) ^ get_global_size(0) ^ get_work_dim();"}},
      {"reals", {Shape::line, true, "((global float*)out)[x] = (float)(a[x] >> 8) * 0.37f + (b[x] & 255);"}},
      {"accumulate", {Shape::line, true, "out[x] += a[x];"}},
      {"guarded", {Shape::long_line, true, "if (x < w * h - c % 2 * 100) out[x] = a[x] + 1;"}},
      {"sometimes", {Shape::line, true, "if (a[x] & 4) out[x] = b[x];"}},
      {"pairs",
       {Shape::half_line, true, "uint p = a[2 * x], q = a[2 * x + 1]; out[2 * x] = p + q; out[2 * x + 1] = p;"}},
      {"bytes", {Shape::line, true, "((global uchar*)out)[4 * x + 1] = a[x];"}},
      {"ramp", {Shape::plane, true, "out[i] = a[i] + x * 5 + y * get_global_size(1);"}},
      {"rounded", {Shape::wide_plane, true, "if (x < w && y < h) out[i] = a[i] - y;"}},
      {"narrow", {Shape::plane, true, "if (x < w - 3) out[i] = a[i] + 7;"}},
      {"blur_rows",
       {Shape::plane, false, "out[i] = a[y * w + max(x - 1, 0)] + 2 * a[i] + a[y * w + min(x + 1, w - 1)];"}},
      {"blur_columns",
       {Shape::plane, false, "out[i] = a[max(y - 1, 0) * w + x] + 2 * a[i] + 3 * a[min(y + 1, h - 1) * w + x];"}},
      {"relax",
       {Shape::plane, false,
        "if (x == 0 || y == 0 || x == w - 1 || y == h - 1) out[i] = a[i]; "
        "else out[i] = a[i - 1] + a[i + 1] + a[i - w] + 3 * a[i + w];"}},
      {"interior",
       {Shape::wide_plane, false, "if (x > 0 && y > 1 && x < w && y < h - 1) out[i] = a[i - 2 * w - 1] + b[i + w];"}},
      {"total", {Shape::point, false, "for (int j = 0; j < w * h; j += 97) out[0] = out[0] * 3 + a[j];"}},
      {"reverse", {Shape::line, false, "out[x] = a[w * h - 1 - x];"}},
      {"look_up", {Shape::line, false, "out[x] = a[b[x] % (uint)(w * h)];"}},
      {"count", {Shape::line, false, "atomic_add(&out[a[x] % 16], b[x]);"}},
      {"dot",
       {Shape::groups, false,
        "local uint sums[16]; int l = get_local_id(0); sums[l] = a[x] * b[x]; barrier(CLK_LOCAL_MEM_FENCE); "
        "for (int s = 8; s > 0; s /= 2) { if (l < s) sums[l] += sums[l + s]; barrier(CLK_LOCAL_MEM_FENCE); } "
        "if (l == 0) out[get_group_id(0)] = sums[0];"}}};
  return all;
}

constexpr std::uint64_t image_bytes = Pipelines::pixels * sizeof(std::uint32_t);

std::uint64_t address_of(int image) { return Rig::address_base + (static_cast<std::uint64_t>(image + 1) << 20); }

std::vector<std::uint64_t> range_of(Shape shape) {
  switch (shape) {
    case Shape::point:
      return {1};
    case Shape::half_line:
      return {Pipelines::pixels / 2};
    case Shape::long_line:
      return {Pipelines::pixels + 64};
    case Shape::plane:
      return {Pipelines::width, Pipelines::height};
    case Shape::wide_plane:
      return {Pipelines::width + 16, Pipelines::height + 8};
    default:
      return {Pipelines::pixels};
  }
}

DeviceOptions eager_options(bool with_accelerator) {
  DeviceOptions options;
  options.set_test_devices(with_accelerator ? 1 : 0);
  options.set_eager_plans(true);
  return options;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Pipeline& pipeline) {
  for (const auto& [name, out, first, second, value] : pipeline.calls) {
    stream << out << " = " << name << '(' << first << ", " << second << ", " << value << "); ";
  }
  stream << "temporaries:";
  for (const int image : pipeline.temporaries) {
    stream << ' ' << image;
  }
  return stream;
}

Pipelines::Pipelines(bool on_accelerator) : rig_(eager_options(on_accelerator)), device_(on_accelerator ? 2 : 0) {}

std::vector<std::string> Pipelines::names() {
  std::vector<std::string> names{"copy", "fill"};
  for (const auto& [name, source] : sources()) {
    names.push_back(name);
  }
  return names;
}

bool Pipelines::works_in_place(const std::string& name) {
  return sources().contains(name) && sources().at(name).in_place;
}

Step Pipelines::step_for(const Call& call) {
  if (call.name == "copy") {
    return Step::copy(address_of(call.out), address_of(call.first), image_bytes);
  }
  if (call.name == "fill") {
    return Step::fill(address_of(call.out), image_bytes, std::string("tandem!?", 1 << (call.value % 4)));
  }
  const Source& source = sources().at(call.name);
  std::uint64_t& kernel = kernels_[call.name];
  if (kernel == 0) {
    kernel =
        rig_.kernel(std::string("kernel void k(global uint* out, global const uint* a, global const uint* b, long c, "
                                "long width, long height) { int w = width, h = height, x = get_global_id(0), "
                                "y = get_global_id(1), i = y * w + x; ") +
                    source.body + " }");
  }
  return Step::launch(
      kernel, {address_of(call.out), address_of(call.first), address_of(call.second), call.value, width, height},
      range_of(source.shape), source.shape == Shape::groups ? Words{16} : Words{});
}

Pipelines::Run Pipelines::run(const Pipeline& pipeline, bool at_once) {
  const auto finish = [&](std::uint64_t node) {
    if (const v1::Failed failed = rig_.wait(node); failed.code() != v1::ERROR_CODE_UNSPECIFIED) {
      throw std::runtime_error(failed.message());
    }
  };
  std::minstd_rand random;
  for (int image = 0; image < images; ++image) {
    Words words(pixels);
    std::ranges::generate(words, std::ref(random));
    rig_.allocate_at(address_of(image), image_bytes);
    rig_.then(Step::upload(address_of(image), bytes_of(words)));
  }
  Run run{.results = {}, .chained = rig_.status().nodes_chained, .fused = rig_.status().nodes_fused};
  // The gate keeps the first call from starting before the releases have been read.
  const std::uint64_t gate = rig_.then(Step::gate());
  rig_.wait_until_opened(gate);
  if (!at_once) {
    rig_.close_gate(gate);
  }
  for (const Call& call : pipeline.calls) {
    run.nodes.push_back(rig_.then(step_for(call).on(device_).timed()));
    if (!at_once) {
      finish(run.nodes.back());
    }
  }
  for (const int image : pipeline.temporaries) {
    rig_.then(Step::release(address_of(image)));
  }
  if (at_once) {
    finish(rig_.submit(Step::marker()));
    rig_.close_gate(gate);
  }
  std::ranges::for_each(run.nodes, finish);
  run.chained = rig_.status().nodes_chained - run.chained;
  run.fused = rig_.status().nodes_fused - run.fused;
  for (int image = 0; image < images; ++image) {
    if (!pipeline.temporaries.contains(image)) {
      run.results.push_back(rig_.read(address_of(image), image_bytes));
      finish(rig_.then(Step::release(address_of(image))));
    }
  }
  return run;
}

}  // namespace tandem::daemon
