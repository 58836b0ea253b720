// A detached job, packed for submission. tandem/v1/detached.proto says what its parts mean.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/v1/detached.pb.h"

namespace tandem::client {

/// Bytes to upload, with their hash. Copies share them.
class Payload {
 public:
  explicit Payload(std::string bytes);
  /// `keeper` keeps the bytes alive, unless the caller does.
  explicit Payload(std::string_view bytes, std::shared_ptr<const void> keeper);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] const v1::Content& content() const { return content_; }

 private:
  explicit Payload(const std::shared_ptr<const std::string>& bytes) : Payload(*bytes, bytes) {}

  std::string_view bytes_;
  std::shared_ptr<const void> keeper_;
  v1::Content content_;
};

/// Names a detached job among the nodes of a profile.
struct JobName {
  bool operator==(const JobName&) const = default;

  std::size_t node = 0;
  std::uint64_t id = 0;
};

struct Parcel {
  v1::Submission submission;
  std::vector<Payload> payloads;
  /// Set if only that node can run it.
  std::optional<std::size_t> node;
};

/// Calls throw Error for what a node would refuse, as far as they can tell.
class Packer {
 public:
  /// The priority is TANDEM_PRIORITY's.
  Packer(const std::string& name, std::uint64_t address_base, std::uint64_t address_bytes);

  // These return the numbers by which later calls and graphs name them.
  std::uint64_t add_program(const v1::ProgramSource& source);
  std::uint64_t add_kernel(std::uint64_t program, const std::string& name);

  void allocate(std::uint64_t address, std::uint64_t bytes, v1::MemoryKind kind);
  /// Inputs are copied in before any graph runs, in the order in which they are added.
  void add_input(std::uint64_t address, const Payload& payload);
  void add_input(std::uint64_t address, JobName job, const std::string& result);
  void add_graph(v1::Graph graph, std::uint64_t replays);
  void add_output(v1::JobOutput output);
  void keep_to(std::size_t node);
  void set_priority(v1::Priority priority) { parcel_.submission.set_priority(priority); }

  /// Call it once, last. The parcel still needs its key.
  Parcel finish();

 private:
  Parcel parcel_;
  std::string programs_;
  std::string graphs_;
  std::uint64_t last_number_ = 0;
};

/// A node that fills an allocation with copies of `pattern`.
v1::GraphNode fill_node(std::uint64_t address, std::uint64_t bytes, const std::string& pattern);

}  // namespace tandem::client
