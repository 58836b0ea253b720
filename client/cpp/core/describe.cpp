#include "client/cpp/core/describe.hpp"

#include "client/cpp/core/kernel.hpp"
#include "client/cpp/core/refuse.hpp"
#include "wire/limits.hpp"

namespace tandem::client {
namespace {

void describe(v1::Launch& message, const Launch& launch, const v1::Device& device) {
  check_launch(launch, device);
  message.Clear();
  message.set_kernel(launch.kernel->id());
  message.mutable_arguments()->assign(reinterpret_cast<const char*>(launch.arguments.data()), launch.arguments.size());
  const bool offset = launch.global_offset != decltype(launch.global_offset){};
  for (unsigned dimension = 0; dimension < launch.dimensions; ++dimension) {
    message.add_global_size(launch.global_size[dimension]);
    if (launch.group_size) {
      message.add_group_size((*launch.group_size)[dimension]);
    }
    if (offset) {
      message.add_global_offset(launch.global_offset[dimension]);
    }
  }
  message.set_local_bytes(launch.local_bytes);
}

void describe(v1::CopyEnd& end, const Region& region, const AddressSpace& addresses, const char* what) {
  if (addresses.contains(region.start)) {
    addresses.check_inside(region.start, region.extent().size(), what);
    end.set_address(reinterpret_cast<std::uintptr_t>(region.start));
    end.set_row_pitch(region.row_pitch);
    end.set_slice_pitch(region.slice_pitch);
  }
}

}  // namespace

void describe(v1::Range& range, const void* address, std::size_t bytes) {
  range.set_address(reinterpret_cast<std::uintptr_t>(address));
  range.set_bytes(bytes);
}

void describe(v1::Access& message, const Access& access) {
  describe(*message.mutable_range(), access.address, access.bytes);
  message.set_mode(access.mode);
}

void describe(v1::Kernel& message, const Launch& launch, const Reductions* reductions, const v1::Device& device,
              const AddressSpace& addresses) {
  describe(*message.mutable_launch(), launch, device);
  message.clear_reductions();
  if (reductions != nullptr) {
    describe(*message.mutable_reductions()->mutable_combine(), reductions->combine, device);
    for (const auto partials : reductions->partials) {
      addresses.check_inside(partials.data(), partials.size(), "a reduction's scratch memory");
      describe(*message.mutable_reductions()->add_partials(), partials.data(), partials.size());
    }
  }
}

void describe(v1::Copy& message, const Region& destination, const Region& source, const AddressSpace& addresses) {
  message.Clear();
  message.set_row_bytes(source.row_bytes);
  message.set_rows(source.rows);
  message.set_slices(source.slices);
  describe(*message.mutable_source(), source, addresses, "the copy's source");
  describe(*message.mutable_destination(), destination, addresses, "the copy's destination");
}

void describe(v1::Fill& message, void* address, std::size_t bytes, std::span<const std::byte> pattern,
              const AddressSpace& addresses) {
  check_pattern(bytes, pattern.size());
  addresses.check_inside(address, bytes, "a fill");
  describe(*message.mutable_range(), address, bytes);
  message.set_pattern(pattern.data(), pattern.size());
}

void check_pattern(std::size_t fill_bytes, std::size_t pattern_bytes) {
  if (pattern_bytes == 0 || pattern_bytes > wire::max_inline_bytes || fill_bytes % pattern_bytes != 0) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT,
           "a fill of {} bytes needs a pattern of at most {} bytes that divides it, not one of {}", fill_bytes,
           wire::max_inline_bytes, pattern_bytes);
  }
}

}  // namespace tandem::client
