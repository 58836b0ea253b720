#include "daemon/executor/printout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "daemon/executor/print_format.hpp"
#include "daemon/executor/print_streams.hpp"
#include "kernels/print_buffer.hpp"

namespace tandem::daemon {

using kernels::PrintBuffer;

// Like an allocation, the buffer has an unused page on either side.
Printout::Printout(KernelLaunch& launch, DeviceMemory* memory)
    : kernel_(launch.kernel),
      pages_(nullptr, sizeof(PrintBuffer) + 2 * wire::page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS),
      memory_(memory),
      device_address_(memory != nullptr ? memory->allocate(sizeof(PrintBuffer))
                                        : reinterpret_cast<DeviceAddress>(buffer())) {
  const auto address = reinterpret_cast<std::uint64_t>(buffer());
  launch.arguments.resize(kernel_->facts().argument_bytes() - sizeof address);
  launch.arguments.append(reinterpret_cast<const char*>(&address), sizeof address);
  launch.mappings.insert(std::ranges::lower_bound(launch.mappings, address, {}, &Mapping::address),
                         {address, sizeof(PrintBuffer), device_address_});
}

Printout::~Printout() {
  if (memory_ != nullptr) {
    memory_->release(device_address_);
  }
}

std::byte* Printout::buffer() const { return pages_.data() + wire::page_bytes; }

void Printout::fetch(Outcome launched, Completion done) {
  if (memory_ == nullptr || !launched.succeeded()) {
    return done(std::move(launched));
  }
  memory_->download(buffer(), device_address_, sizeof(PrintBuffer),
                    [launched = std::move(launched), done = std::move(done)](const Outcome& fetched) {
                      done(fetched.succeeded() ? launched : fetched);
                    });
}

// The kernel may have written anything to its buffer, so nothing there is trusted.
Printout::Printed Printout::printed() const {
  const kernels::KernelFacts& facts = kernel_->facts();
  const auto& recorded = *reinterpret_cast<const PrintBuffer*>(buffer());
  const std::uint64_t wanted_words = recorded.wanted_words & ~PrintBuffer::assertion_failed;
  auto words = std::span(recorded.words).first(std::min(wanted_words, PrintBuffer::capacity));
  std::string text;
  std::string assertion;
  PrintStreams streams;
  while (!words.empty() && std::cmp_less(words.front() - 1, facts.print_calls_size()) &&
         text.size() + streams.waiting_bytes() < most_text_bytes) {
    const kernels::PrintCall& call = facts.print_calls(static_cast<int>(words.front() - 1));
    std::size_t length = 1;
    for (const kernels::PrintedValue& value : call.values()) {
      length += value.elements();
    }
    if (length > words.size()) {
      break;
    }
    const std::string_view format = length > 1 ? string_at(facts.print_strings(), words[1]) : "";
    if (format == stream_format && length == 4) {
      streams.take(words[2], words[3], text);
    } else if (format != kernels::assertion_format || assertion.empty()) {
      format_call(call, words.subspan(1, length - 1), facts.print_strings(),
                  format == kernels::assertion_format ? assertion : text);
    }
    words = words.subspan(length);
  }
  streams.finish(text);
  if (wanted_words != recorded.wanted_words) {
    return {text, assertion.empty() ? "an assertion failed" : assertion.substr(1)};
  }
  if (!words.empty() || wanted_words > PrintBuffer::capacity) {
    text += fmt::format("\ntandem: kernel '{}' printed more than one launch may, and the rest was dropped\n",
                        facts.display_name());
  }
  return {text, {}};
}

}  // namespace tandem::daemon
