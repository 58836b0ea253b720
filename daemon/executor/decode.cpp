#include "daemon/executor/decode.hpp"

#include "daemon/executor/broken_stream.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;
using scheduler::Use;
using scheduler::Write;

/// A copy with more rows than this counts as touching all that lies between them.
constexpr std::uint64_t most_exact_rows = 256;
constexpr std::size_t usual_uses = 4;

/// The last row of `count` that start `pitch` apart ends this far from the first one's start. Nothing if they overlap
/// or the number is out of range.
std::optional<std::uint64_t> span_of(std::uint64_t count, std::uint64_t pitch, std::uint64_t each) {
  std::uint64_t span = 0;
  if ((count > 1 && pitch < each) || __builtin_mul_overflow(count - 1, pitch, &span) ||
      __builtin_add_overflow(span, each, &span)) {
    return std::nullopt;
  }
  return span;
}

class Decoder {
 public:
  Decoder(const Scope& scope, Node& node) : scope_(scope), allocations_(scope.allocations), node_(node) {}

  void earlier_nodes(const google::protobuf::RepeatedField<std::uint64_t>& ids, std::vector<scheduler::NodeId>& out) {
    out.clear();
    for (const std::uint64_t id : ids) {
      if (id == 0 || id >= number(node_.id)) {
        broken_stream("node {} depends on node {}, which is not an earlier one", number(node_.id), id);
      }
      out.push_back(scheduler::NodeId{id});
    }
  }

  void accesses(const v1::GraphNode& message) {
    node_.footprint.reserve(usual_uses);
    node_.allocations.reserve(usual_uses);
    for (const v1::Access& access : message.accesses()) {
      if (access.mode() == v1::ACCESS_MODE_UNSPECIFIED || !v1::AccessMode_IsValid(access.mode())) {
        broken_stream("node {} has an access with the unknown mode {}", number(node_.id), int{access.mode()});
      }
      const bool discards = access.mode() == v1::ACCESS_MODE_DISCARD_WRITE;
      const Write write = access.mode() == v1::ACCESS_MODE_READ ? Write::never : discards ? Write::must : Write::may;
      use("an access", access.range().address(), access.range().bytes(), !discards, write);
    }
  }

  void work(v1::GraphNode& message) {
    switch (message.work_case()) {
      case v1::GraphNode::kKernel:
        return kernel(*message.mutable_kernel());
      case v1::GraphNode::kCopy:
        return copy(*message.mutable_copy());
      case v1::GraphNode::kFill:
        return fill(*message.mutable_fill());
      case v1::GraphNode::kRelease:
        return release(message.release().address());
      case v1::GraphNode::kGate:
        node_.work = GateWork{};
        return doubt_overwrites();
      case v1::GraphNode::kMarker:
      case v1::GraphNode::kReplay:
        return doubt_overwrites();
      case v1::GraphNode::kLoop:
      case v1::GraphNode::kBranch:
        broken_stream("node {} is a loop or a branch, but is in no graph", number(node_.id));
      case v1::GraphNode::WORK_NOT_SET:
        broken_stream("node {} has no work that this server knows", number(node_.id));
    }
  }

  void device(const v1::GraphNode& message) {
    if (message.device() < scope_.fleet.client_indices()) {
      node_.requested_device = scope_.fleet.from_client_index(message.device());
    } else if (!message.has_release()) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, fmt::format("there is no device {}", message.device()));
    }
  }

 private:
  Allocation* holder(const char* what, std::uint64_t address, std::uint64_t bytes) {
    Allocation* allocation = allocations_.find(address, node_.id);
    if (allocation == nullptr) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, fmt::format("{} at {:#x} is in no live allocation", what, address));
    } else if (bytes > allocation->range.end - address) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                 fmt::format("{} covers {} bytes from offset {} of an allocation of {} bytes", what, bytes,
                             address - allocation->range.begin, allocation->range.size()));
      return nullptr;
    }
    return allocation;
  }

  void use(const char* what, std::uint64_t address, std::uint64_t bytes, bool reads, Write write) {
    if (Allocation* allocation = bytes == 0 ? nullptr : holder(what, address, bytes)) {
      node_.use(*allocation, {{address, address + bytes}, reads, write});
    }
  }

  /// Gates and markers move no data themselves, so they clean no poison.
  void doubt_overwrites() {
    for (Use& use : node_.footprint) {
      use.write = std::min(use.write, Write::may);
    }
  }

  void kernel(v1::Kernel& message) {
    if (!message.size_from().empty()) {
      broken_stream("node {} takes its size from memory, but is in no graph", number(node_.id));
    }
    auto& work = node_.work.emplace<KernelWork>();
    launch(*message.mutable_launch(), work.launch);
    work.launch.call.first_unit = message.first_unit();
    work.launch.call.unit_count = message.unit_count();
    if (message.reductions().has_combine()) {
      work.combine = std::make_unique<Launch>();
      launch(*message.mutable_reductions()->mutable_combine(), *work.combine);
    }
    for (const v1::Range& partial : message.reductions().partials()) {
      const std::size_t before = node_.footprint.size();
      use("a reduction's partial results", partial.address(), partial.bytes(), false, Write::must);
      if (node_.footprint.size() > before) {
        work.partials.push_back(node_.footprint.back().range);
      }
    }
  }

  void launch(v1::Launch& message, Launch& launch) {
    launch.kernel = scope_.kernel(message.kernel());
    launch.call.arguments = std::move(*message.mutable_arguments());
    launch.call.local_bytes = message.local_bytes();
    if (!launch.kernel) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, fmt::format("kernel {} is not defined", message.kernel()));
    }
    const int dimensions = message.global_size_size();
    const auto fits = [&](int entries) { return entries == 0 || entries == dimensions; };
    if (dimensions < 1 || dimensions > 3 || !fits(message.group_size_size()) || !fits(message.global_offset_size())) {
      node_.fail(
          v1::ERROR_CODE_INVALID_RANGE,
          fmt::format("a launch has 1 to 3 dimensions, but this has {} global sizes, {} group sizes and {} offsets",
                      dimensions, message.group_size_size(), message.global_offset_size()));
      return;
    }
    kernels::Geometry& geometry = launch.call.geometry;
    geometry.dimensions = dimensions;
    std::ranges::copy(message.global_size(), geometry.global_size.begin());
    std::ranges::copy(message.group_size(), geometry.group_size.begin());
    std::ranges::copy(message.global_offset(), geometry.global_offset.begin());
    launch.has_group_size = !message.group_size().empty();
  }

  void copy(v1::Copy& message) {
    const bool from_client = message.source().address() == 0;
    const bool to_client = message.destination().address() == 0;
    const Region shape{.row_bytes = message.row_bytes(),
                       .rows = std::max<std::uint64_t>(message.rows(), 1),
                       .slices = std::max<std::uint64_t>(message.slices(), 1)};
    std::uint64_t bytes = 0;
    if (__builtin_mul_overflow(shape.row_bytes, shape.rows, &bytes) ||
        __builtin_mul_overflow(bytes, shape.slices, &bytes)) {
      broken_stream("node {} copies more than 2^64 bytes", number(node_.id));
    }
    if (from_client && to_client) {
      broken_stream("node {} copies from the client to the client", number(node_.id));
    }

    node_.footprint.clear();
    if (to_client) {
      node_.work = DownloadWork{region("the source", message.source(), shape, Write::never)};
      return;
    }
    const Region destination = region("the destination", message.destination(), shape, Write::must);
    if (from_client) {
      return upload(message, destination);
    }
    const Region source = region("the source", message.source(), shape, Write::never);
    if (bytes == 0) {
      return;
    }
    node_.work = CopyWork{destination, source};
    if (destination.contiguous() && source.contiguous() && destination.address < source.extent().end &&
        source.address < destination.extent().end) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, "the source and the destination of the copy overlap");
    }
  }

  void upload(v1::Copy& message, const Region& destination) {
    if (!v1::UploadMode_IsValid(message.upload_mode())) {
      broken_stream("node {} has the unknown upload mode {}", number(node_.id), int{message.upload_mode()});
    }
    const std::size_t carried = message.data().size();
    if (carried > wire::max_inline_bytes) {
      broken_stream("node {} carries {} bytes, and the limit is {}", number(node_.id), carried, wire::max_inline_bytes);
    }
    const std::uint64_t wanted = message.upload_mode() == v1::UPLOAD_MODE_INLINE ? destination.bytes() : 0;
    if (carried != wanted) {
      broken_stream("node {} carries {} bytes rather than {}", number(node_.id), carried, wanted);
    }
    if (destination.bytes() > 0) {
      node_.work = UploadWork{destination, message.upload_mode(), std::move(*message.mutable_data())};
    }
  }

  /// The result has the shape's number of bytes even if the end is wrong.
  Region region(const char* what, const v1::CopyEnd& end, const Region& shape, Write write) {
    if (shape.bytes() == 0) {
      return {};
    }
    const auto slice = span_of(shape.rows, end.row_pitch(), shape.row_bytes);
    const auto whole = slice ? span_of(shape.slices, end.slice_pitch(), *slice) : std::nullopt;
    if (!whole) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                 fmt::format("{} has pitches of {} and {}, which do not fit {} rows of {} bytes", what, end.row_pitch(),
                             end.slice_pitch(), shape.rows, shape.row_bytes));
      return shape;
    }
    Allocation* allocation = holder(what, end.address(), *whole);
    if (allocation == nullptr) {
      return shape;
    }

    const Region region = *whole == shape.bytes() ? Region{.address = end.address(), .row_bytes = *whole}
                                                  : Region{end.address(), shape.row_bytes, shape.rows,
                                                           shape.slices,  end.row_pitch(), end.slice_pitch()};
    const bool reads = write == Write::never;
    if (region.rows * region.slices > most_exact_rows) {
      node_.use(*allocation, {region.extent(), reads, std::min(write, Write::may)});
    } else {
      region.visit(0, region.bytes(), [&](std::uint64_t, std::span<std::byte> row) {
        const auto address = reinterpret_cast<std::uint64_t>(row.data());
        node_.use(*allocation, {{address, address + row.size()}, reads, write});
      });
    }
    return region;
  }

  void fill(v1::Fill& message) {
    const std::uint64_t address = message.range().address();
    const std::uint64_t bytes = message.range().bytes();
    node_.footprint.clear();
    use("the fill", address, bytes, false, Write::must);
    if (message.pattern().empty() || bytes % message.pattern().size() != 0) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT,
                 fmt::format("a pattern of {} bytes does not divide a fill of {}", message.pattern().size(), bytes));
    }
    if (bytes > 0) {
      node_.work = FillWork{{address, address + bytes}, std::move(*message.mutable_pattern())};
    }
  }

  void release(std::uint64_t address) {
    // As a user of its own allocation, the node would wait for itself.
    for (Allocation* declared : std::exchange(node_.allocations, {})) {
      allocations_.stop_using(*declared);
    }
    node_.footprint.clear();
    node_.failure.reset();
    Allocation* allocation = allocations_.find(address, node_.id);
    if (allocation == nullptr || allocation->range.begin != address) {
      node_.fail(v1::ERROR_CODE_INVALID_ARGUMENT, fmt::format("no live allocation starts at {:#x}", address));
    } else {
      node_.work = ReleaseWork{allocation};
    }
  }

  const Scope& scope_;
  scheduler::Allocations& allocations_;
  Node& node_;
};

}  // namespace

void decode(v1::GraphNode& message, const Scope& scope, Node& node, Ordering& ordering) {
  Decoder decoder(scope, node);
  decoder.earlier_nodes(message.after(), ordering.after);
  decoder.earlier_nodes(message.behind(), ordering.behind);
  decoder.accesses(message);
  ordering.declared = node.footprint;
  decoder.work(message);
  decoder.device(message);
}

}  // namespace tandem::daemon
