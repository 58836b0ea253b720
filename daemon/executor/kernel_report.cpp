#include "daemon/executor/kernel_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tandem::daemon {
namespace {

/// An integer inside a struct or a function object has no name, only a place. One of unknown type is shown as signed.
std::string describe(const kernels::ConstantArgument& constant, const v1::KernelSignature& signature) {
  const kernels::ScalarArgument& place = constant.place();
  const unsigned unused_bits = 64 - 8 * place.bytes();
  const std::int64_t as_signed = static_cast<std::int64_t>(constant.value() << unused_bits) >> unused_bits;
  const auto parameter = std::ranges::find_if(signature.parameters(), [&](const v1::Parameter& each) {
    return each.offset() == place.offset() && each.bytes() == place.bytes() && !each.name().empty();
  });
  if (parameter == signature.parameters().end()) {
    return fmt::format("the integer at byte {} = {}", place.offset(), as_signed);
  }
  return parameter->type_name().starts_with('u') ? fmt::format("{} = {}", parameter->name(), constant.value())
                                                 : fmt::format("{} = {}", parameter->name(), as_signed);
}

std::string describe(const kernels::Specialisation& built_in, const v1::KernelSignature& signature) {
  std::vector<std::string> values;
  if (!built_in.group_size().empty()) {
    values.push_back(fmt::format("group size {}", fmt::join(built_in.group_size(), "x")));
  }
  if (!built_in.global_size().empty()) {
    values.push_back(fmt::format("global size {}", fmt::join(built_in.global_size(), "x")));
  }
  for (const kernels::ConstantArgument& constant : built_in.constants()) {
    values.push_back(describe(constant, signature));
  }
  if (built_in.small_ids()) {
    values.emplace_back("32-bit ids");
  }
  if (built_in.distinct_pointers()) {
    values.emplace_back("distinct pointers");
  }
  return values.empty() ? "nothing" : fmt::format("{}", fmt::join(values, ", "));
}

}  // namespace

v1::Reply kernel_report(const Kernel& kernel, const v1::Device& device, const kernels::Specialisation& built_in,
                        std::string_view report) {
  v1::Reply reply;
  std::string& text = *reply.mutable_kernel_report()->mutable_text();
  text = fmt::format("tandem: kernel '{}' on device {} ({}, {})\n  built in: {}\n", kernel.display_name, device.index(),
                     device.name(), device.architecture(), describe(built_in, *kernel.signature));
  while (!report.empty()) {
    const std::string_view line = report.substr(0, report.find('\n'));
    text += fmt::format("  {}\n", line);
    report.remove_prefix(std::min(line.size() + 1, report.size()));
  }
  return reply;
}

}  // namespace tandem::daemon
