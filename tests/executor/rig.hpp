#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "daemon/worker/status_page.hpp"
#include "daemon/worker/worker.pb.h"
#include "support/mapping.hpp"
#include "tandem/v1/commands.pb.h"
#include "wire/ring.hpp"

namespace tandem::daemon {

using Words = std::vector<std::uint32_t>;

template <typename Element>
std::string bytes_of(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

/// A node under construction.
struct Step {
  v1::GraphNode node;

  /// Each argument takes 8 bytes, so test kernels have only pointers and longs.
  static Step launch(std::uint64_t kernel, const std::vector<std::uint64_t>& arguments,
                     const std::vector<std::uint64_t>& global_size, const Words& group_size = {});
  static Step copy(std::uint64_t destination, std::uint64_t source, std::uint64_t bytes);
  static Step upload(std::uint64_t destination, const std::string& data);
  static Step upload(std::uint64_t destination, std::uint64_t bytes, v1::UploadMode mode);
  static Step fill(std::uint64_t address, std::uint64_t bytes, const std::string& pattern);
  static Step release(std::uint64_t address);
  static Step gate();
  static Step marker();

  Step& after(std::uint64_t earlier);
  Step& behind(std::uint64_t earlier);
  Step& access(std::uint64_t address, std::uint64_t bytes, v1::AccessMode mode);
  Step& on(std::uint32_t device);
  Step& timed();
};

/// A real executor and compiler, with the test in the place of the front and the client. It has one thread, so it reads
/// replies only while it waits. A wait throws if the executor ends or stays silent for a minute.
class Rig {
 public:
  /// ThreadSanitizer leaves a program only low addresses, where AddressSanitizer keeps its own tables.
  static constexpr std::uint64_t address_base = std::uint64_t{1} << (__has_feature(thread_sanitizer) ? 39 : 45);
  static constexpr std::uint64_t address_bytes = std::uint64_t{1} << 36;
  static constexpr std::uint64_t memory_limit = std::uint64_t{1} << 30;

  explicit Rig(std::uint32_t test_devices = 0);
  /// The grant's memory_bytes is ignored.
  explicit Rig(const DeviceOptions& options, const Grant& grant = {});
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  void send(const v1::Command& command);
  std::uint64_t allocate(std::uint64_t bytes, v1::MemoryKind kind = v1::MEMORY_KIND_BUFFER);
  void allocate_at(std::uint64_t address, std::uint64_t bytes, v1::MemoryKind kind = v1::MEMORY_KIND_BUFFER);
  /// Builds OpenCL C as a program with the same number as its kernel `k`, which it returns.
  std::uint64_t kernel(const std::string& source);
  /// Returns the node's id.
  std::uint64_t submit(const Step& step);
  /// The step, behind the node before it.
  std::uint64_t then(Step step);
  void close_gate(std::uint64_t node, const std::string& failure = {});
  void send_chunks(std::uint64_t node, std::string_view data, std::size_t chunk_bytes = 100'000);
  void send_grant(const Grant& grant);

  /// Waits for the node to end. The code is ERROR_CODE_UNSPECIFIED if it succeeded.
  v1::Failed wait(std::uint64_t node, bool flush = true);
  void wait_until_opened(std::uint64_t node);
  /// The data of a copy to the client, or else the message of its failure.
  std::string data(std::uint64_t node, std::uint64_t bytes);
  /// Downloads behind the node before.
  std::string read(std::uint64_t address, std::uint64_t bytes);
  /// Waits for the executor to exit.
  std::string last_words();
  void end_compiler();
  /// Of the executor.
  [[nodiscard]] std::uint64_t peak_resident_bytes() const;

  [[nodiscard]] bool ended(std::uint64_t node) const { return outcomes_.contains(node); }
  [[nodiscard]] bool opened(std::uint64_t node) const { return opened_.contains(node); }
  [[nodiscard]] const v1::Timing& timing(std::uint64_t node) const { return timings_.at(node); }
  [[nodiscard]] const StatusPage& status() const { return *reinterpret_cast<StatusPage*>(status_.data()); }
  [[nodiscard]] const ProbeResult& probed() const { return probed_; }
  wire::Lanes& lanes() { return lanes_; }
  /// Where a shared allocation lies in this process.
  std::uint32_t* shared(std::uint64_t address);

 private:
  void await_progress();
  void note(const v1::Reply& reply);

  ProbeResult probed_;
  wire::Lanes lanes_ = wire::Lanes::create();
  support::Mapping heap_;
  support::Mapping status_;
  support::Descriptor control_;
  pid_t executor_ = 0;
  pid_t compiler_ = 0;

  std::uint64_t next_address_ = address_base;
  std::uint64_t kernels_ = 0;
  std::uint64_t nodes_ = 0;
  std::map<std::uint64_t, v1::Failed> outcomes_;
  std::map<std::uint64_t, v1::Timing> timings_;
  std::map<std::uint64_t, std::string> downloads_;
  std::set<std::uint64_t> opened_;
};

}  // namespace tandem::daemon
