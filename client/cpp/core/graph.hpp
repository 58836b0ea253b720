// Recorded graphs: writing their nodes, and holding their definitions on the server.
#pragma once

#include "client/cpp/core/job.hpp"

namespace tandem::client {

/// Writes nodes for a v1::Graph, which then need their ids and edges. It throws what Job throws for the same commands.
class Recorder {
 public:
  Recorder(const Job& job, std::uint32_t device) : session_(*job.session_), device_(device) {}

  [[nodiscard]] v1::GraphNode marker() const;
  [[nodiscard]] v1::GraphNode launch(const Launch& launch, const Reductions* reductions = nullptr) const;
  /// For at least one byte. Nothing if an end is in the client's own memory, which a graph cannot reach.
  [[nodiscard]] std::optional<v1::GraphNode> copy(const Copy& copy) const;
  /// For at least one byte.
  [[nodiscard]] v1::GraphNode fill(void* address, std::size_t bytes, std::span<const std::byte> pattern) const;
  /// A condition or a size, which messages call `what`.
  [[nodiscard]] v1::Range value(const void* address, std::size_t bytes, const char* what) const;

 private:
  Session& session_;
  std::uint32_t device_;
};

/// A graph on the server, released with this object. Job::replay runs it, once it is defined.
class Graph {
 public:
  explicit Graph(const Job& job);
  Graph(const Graph&) = delete;
  ~Graph();

  [[nodiscard]] std::uint64_t id() const { return id_; }
  /// The content must keep within wire/graph_limits.hpp. Throws Error if it is too long for a message.
  void define(v1::Graph content, std::span<const std::vector<Allocation>> slots = {});
  /// In the replays submitted so far, no loop begins another round.
  void cancel_loops();

 private:
  std::shared_ptr<Session> session_;
  std::uint64_t id_;
  bool is_defined_ = false;
};

}  // namespace tandem::client
