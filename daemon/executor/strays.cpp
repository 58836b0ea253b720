#include "daemon/executor/strays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/devices/reach.hpp"
#include "kernels/check_table.hpp"
#include "scheduler/arithmetic.hpp"

namespace tandem::daemon {
namespace {

using kernels::CheckFault;
using kernels::CheckLimits;

/// At least this much is unused on either side of an allocation.
constexpr std::int64_t margin_bytes = 4096;
/// Addresses below this are taken to come from null pointers.
constexpr std::int64_t null_bytes = std::int64_t{1} << 20;

/// With its ids in the order that its language has them. Only a SYCL kernel is named after a type.
std::string name_work_item(const Kernel& kernel, std::span<const std::uint64_t> global_id) {
  std::vector<std::uint64_t> ids(global_id.begin(), global_id.end());
  if (kernel.name.starts_with("_ZTS")) {
    std::ranges::reverse(ids);
  }
  return fmt::format(fmt::runtime(ids.size() == 1 ? "work-item {}" : "work-item ({})"), fmt::join(ids, ", "));
}

const char* name_action(bool reads, bool writes) { return !writes ? "read" : reads ? "update" : "write"; }

std::string name_place(const CheckFault& fault, std::string_view memory) {
  const auto index = [&](std::int64_t offset) {
    return scheduler::floor_divide(offset, std::max<std::int64_t>(fault.element_bytes, 1));
  };
  const std::string place = fmt::format("index {} of {}", index(fault.offset), memory);
  const auto [least, end] = fault.limits;
  if (least == end) {
    return place + ", which is null or empty";
  }
  const std::int64_t first = -index(-least);
  const std::int64_t last = index(end) - 1;
  if (first <= last && (index(fault.offset) < first || last < index(fault.offset))) {
    return fmt::format("{}, whose indices are {} to {}", place, first, last);
  }
  return fmt::format("{}: {} bytes at offset {}, where the offsets are {} to {}", place, fault.bytes, fault.offset,
                     least, end - 1);
}

CheckLimits limits_of(scheduler::Range allocation, std::uint64_t address) {
  return {static_cast<std::int64_t>(allocation.begin - address), static_cast<std::int64_t>(allocation.end - address)};
}

class Checks {
 public:
  Checks(std::shared_ptr<const Kernel> kernel, const KernelLaunch& launch)
      : kernel_(std::move(kernel)), portable_(launch.kernel), dimensions_(launch.geometry.dimensions) {
    for (const kernels::PointerArgument& pointer : portable_->facts().pointers()) {
      const std::uint64_t address = argument(launch, pointer.offset());
      const Mapping* mapping = mapping_at(launch, address);
      const bool is_hidden = pointer.offset() > portable_->facts().check_table_offset();
      pointers_.push_back(is_hidden ? CheckLimits{0, INT64_MAX} : CheckLimits{});
      if (mapping != nullptr && !is_hidden) {
        pointers_.back() = limits_of(mapping->range(), address);
      }
    }
    // Addresses far from every allocation may be the kernel's own memory.
    gaps_.push_back({INT64_MIN, null_bytes});
    for (const Mapping& mapping : launch.mappings) {
      const auto [begin, end] = limits_of(mapping.range(), 0);
      if (gaps_.size() == 1) {
        gaps_.push_back({begin - margin_bytes, begin});
      }
      gaps_.back().end = begin;
      gaps_.push_back({end, end + margin_bytes});
    }
    gaps_.push_back({INT64_MAX, INT64_MAX});
    table_ = {.fault = {},
              .local_bytes = launch.local_bytes,
              .pointers = pointers_.data(),
              .gaps = gaps_.data(),
              .gap_count = std::ssize(gaps_)};
  }

  [[nodiscard]] const kernels::CheckTable* table() const { return &table_; }

  /// Empty if there was no fault.
  [[nodiscard]] std::string describe_fault() const {
    const CheckFault& fault = table_.fault;
    const auto& accesses = portable_->facts().checked_accesses();
    if (std::cmp_greater_equal(fault.access - 1, accesses.size())) {
      return {};
    }
    const kernels::CheckedAccess& access = accesses[static_cast<int>(fault.access - 1)];
    const std::string place =
        fault.pointer == CheckFault::unknown_origin
            ? fmt::format("{} bytes at address {:#x}, outside all live USM", fault.bytes,
                          static_cast<std::uint64_t>(fault.offset))
            : name_place(fault, fault.pointer == CheckFault::own_memory ? access.memory()
                                                                        : name_argument(*kernel_, fault.pointer));
    return fmt::format("{}{}{} tried to {} {}", access.location(), access.location().empty() ? "" : ": ",
                       name_work_item(*kernel_, std::span(fault.global_id).first(dimensions_)),
                       name_action(access.reads(), access.writes()), place);
  }

 private:
  std::shared_ptr<const Kernel> kernel_;
  std::shared_ptr<const kernels::PortableKernel> portable_;
  std::size_t dimensions_;
  std::vector<CheckLimits> pointers_;
  std::vector<CheckLimits> gaps_;
  kernels::CheckTable table_{};
};

}  // namespace

std::string name_argument(const Kernel& kernel, std::uint32_t offset) {
  int index = 0;
  for (const v1::Parameter& parameter : kernel.signature->parameters()) {
    if (offset >= parameter.offset() && offset - parameter.offset() < parameter.bytes()) {
      const std::string name = fmt::format(fmt::runtime(parameter.name().empty() ? "argument {}" : "argument {} '{}'"),
                                           index, parameter.name());
      return parameter.kind() == v1::PARAMETER_KIND_VALUE
                 ? fmt::format("the pointer at byte {} of {}", offset - parameter.offset(), name)
                 : name;
    }
    ++index;
  }
  return fmt::format("the pointer at byte {} of the arguments", offset);
}

std::string describe_stray(const Kernel& kernel, const KernelLaunch& launch, const scheduler::Stray& stray,
                           scheduler::Range allocation) {
  CheckFault fault{};
  fault.offset = stray.offset;
  fault.bytes = stray.bytes;
  fault.element_bytes = stray.access.element_bytes;
  fault.limits = limits_of(allocation, argument(launch, stray.access.pointer));
  return fmt::format("{} would {} {}; the kernel was not run, and TANDEM_CHECK=1 finds the line",
                     name_work_item(kernel, std::span(stray.global_id).first(launch.geometry.dimensions)),
                     name_action(stray.access.reads, stray.access.writes),
                     name_place(fault, name_argument(kernel, stray.access.pointer)));
}

Completion check_launch(std::shared_ptr<const Kernel> kernel, KernelLaunch& launch, Completion done) {
  const auto checks = std::make_shared<Checks>(std::move(kernel), launch);
  const auto address = reinterpret_cast<std::uint64_t>(checks->table());
  launch.arguments.resize(launch.kernel->facts().check_table_offset());
  launch.arguments.append(reinterpret_cast<const char*>(&address), sizeof address);
  return [checks, done = std::move(done)](Outcome outcome) {
    if (std::string fault = checks->describe_fault(); !fault.empty()) {
      outcome.error = v1::ERROR_CODE_INVALID_ARGUMENT;
      outcome.message = std::move(fault);
    }
    done(std::move(outcome));
  };
}

}  // namespace tandem::daemon
