#include "daemon/executor/chaining/byte_kernels.hpp"

#include <array>
#include <cstring>

namespace tandem::daemon {
namespace {

constexpr const char* source = R"(
kernel void copy_words(global uint* to, global const uint* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void copy_longs(global ulong* to, global const ulong* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void fill_words(global uint* to, ulong value) { to[get_global_id(0)] = value; }
kernel void fill_longs(global ulong* to, ulong value) { to[get_global_id(0)] = value; }
)";

constexpr double nanoseconds_per_break = 5e3;
constexpr double nanoseconds_per_byte = 0.05;
constexpr double nanoseconds_to_build = 50e6;

/// What a node asks for, as one of the kernels would take it.
struct Request {
  const char* verb;
  std::array<std::uint64_t, 2> arguments;
  std::uint64_t bytes;
  /// A word's size must divide this, and be no less than `least_word`.
  std::uint64_t alignment;
  std::uint64_t least_word = 1;
};

std::optional<Request> request_of(const Node& node) {
  if (const auto* copy = std::get_if<CopyWork>(&node.work);
      copy != nullptr && copy->source.contiguous() && copy->destination.contiguous()) {
    const std::uint64_t to = copy->destination.address;
    const std::uint64_t from = copy->source.address;
    return Request{"copy", {to, from}, copy->source.bytes(), to | from | copy->source.bytes()};
  }
  const auto* fill = std::get_if<FillWork>(&node.work);
  if (fill == nullptr || fill->pattern.empty() || sizeof(std::uint64_t) % fill->pattern.size() != 0) {
    return std::nullopt;
  }
  std::uint64_t value = 0;
  for (std::size_t offset = 0; offset < sizeof value; offset += fill->pattern.size()) {
    std::memcpy(reinterpret_cast<char*>(&value) + offset, fill->pattern.data(), fill->pattern.size());
  }
  return Request{"fill",
                 {fill->range.begin, value},
                 fill->range.size(),
                 fill->range.begin | fill->range.end,
                 fill->pattern.size()};
}

}  // namespace

std::optional<Launch> ByteKernels::launch_for(const Node& node, std::uint64_t work_items) {
  const std::optional<Request> request = request_of(node);
  if (!request) {
    return std::nullopt;
  }
  const bool suits_longs = request->bytes == 8 * work_items && request->alignment % 8 == 0;
  const std::uint64_t word = suits_longs || request->least_word == 8 ? 8 : 4;
  if (request->alignment % word != 0) {
    return std::nullopt;
  }
  const auto kernel = kernels_.find(std::string(request->verb) + (word == 8 ? "_longs" : "_words"));
  if (kernel == kernels_.end()) {
    lost_nanoseconds_ += nanoseconds_per_break + (nanoseconds_per_byte * static_cast<double>(request->bytes));
    if ((eager_ || lost_nanoseconds_ >= nanoseconds_to_build) && !std::exchange(requested_, true)) {
      build();
    }
    return std::nullopt;
  }
  Launch launch{.kernel = kernel->second, .call = {}};
  launch.call.kernel = launch.kernel->portable;
  launch.call.arguments.assign(reinterpret_cast<const char*>(request->arguments.data()), sizeof request->arguments);
  launch.call.geometry.global_size[0] = launch.call.box.end[0] = request->bytes / word;
  return launch;
}

void ByteKernels::build() {
  kernels::CompileRequest request;
  request.set_background(true);
  request.mutable_build()->set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  request.mutable_build()->set_content(source);
  compiler_.request(std::move(request), [this](const kernels::CompileResponse& response) {
    for (const v1::KernelSignature& kernel : response.program().kernels()) {
      extract(response.program().bitcode(), kernel.name());
    }
  });
}

void ByteKernels::extract(const std::string& bitcode, const std::string& name) {
  kernels::CompileRequest request;
  request.set_background(true);
  request.mutable_extract()->set_program_bitcode(bitcode);
  request.mutable_extract()->set_kernel(name);
  compiler_.request(std::move(request), [this, name](kernels::CompileResponse response) {
    if (response.has_kernel()) {
      monitor_.enter([&] { kernels_[name] = make_own_kernel(std::move(*response.mutable_kernel())); });
    }
  });
}

}  // namespace tandem::daemon
