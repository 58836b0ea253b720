#include "daemon/front/detached/driver.hpp"

#include <algorithm>

#include "daemon/front/detached/submission.hpp"
#include "wire/detached_limits.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

/// Replays are sent this far ahead, and twice as far at most.
constexpr std::uint64_t replays_ahead = 256;
/// Small results go into the journal with the job's end, in one transaction.
constexpr std::size_t most_unstored_bytes = std::size_t{2} << 20;

}  // namespace

Driver::Driver(std::shared_ptr<Job> executor, JournalFile& journal)
    : executor_(std::move(executor)),
      journal_(journal),
      lanes_(executor_->client().drive()),
      listener_(*executor_, lanes_.replies()) {}

Driver::~Driver() { executor_->end(Ending::closed, "its detached jobs are done"); }

void Driver::begin(const ReadyJob& job) {
  executor_->begin_detached(job.id, job.submission.name());
  listener_.clear_log();
  v1::JobInfo now = has_programs_ ? executor_->info() : v1::JobInfo();
  const std::scoped_lock lock(mutex_);
  at_beginning_ = std::move(now);
  replays_ = total_replays(job.submission);
  first_replay_ = UINT64_MAX;
}

v1::Progress Driver::progress() const {
  const v1::JobInfo now = executor_->info();
  const std::uint64_t completed = listener_.completed();
  const std::scoped_lock lock(mutex_);
  v1::Progress progress;
  progress.set_replays(replays_);
  progress.set_replays_done(completed < first_replay_ ? 0 : std::min(completed - first_replay_ + 1, replays_));
  progress.set_kernels_launched(now.kernels_launched() - at_beginning_.kernels_launched());
  progress.set_cpu_seconds(std::max(now.cpu_seconds() - at_beginning_.cpu_seconds(), 0.0));
  progress.set_gpu_seconds(std::max(now.gpu_seconds() - at_beginning_.gpu_seconds(), 0.0));
  return progress;
}

std::optional<RunOutcome> Driver::run(const ReadyJob& job, const Store& store) try {
  const v1::Submission& submission = job.submission;
  if (!std::exchange(has_programs_, true)) {
    send_commands(job.contents.at(Places::programs));
  }
  for (const v1::Allocate& allocation : submission.allocations()) {
    v1::Command command;
    *command.mutable_allocate() = allocation;
    send(command);
  }
  send_commands(job.contents.at(Places::graphs));
  for (std::size_t place = Places::first_input; const v1::JobInput& input : submission.inputs()) {
    upload(input.address(), job.contents.at(place++));
  }
  replay(submission);

  std::vector<std::uint64_t> downloads;
  for (const v1::JobOutput& output : submission.outputs()) {
    downloads.push_back(ask_for(output.range()));
  }
  release(submission);
  flush();
  RunOutcome outcome{RunOutcome::succeeded};
  for (std::size_t place = Places::first_output(submission); const std::uint64_t node : downloads) {
    outcome.hashes.push_back(collect(node, job.contents.at(place++), outcome, store));
  }
  return listener_.await_completion(last_node_) ? std::optional(std::move(outcome)) : std::nullopt;
} catch (const Ended&) {
  return std::nullopt;
}

void Driver::send(const v1::Command& command) {
  if (!lanes_.commands().write_message(command)) {
    throw Ended();
  }
}

std::uint64_t Driver::send_node(const std::function<void(v1::GraphNode&)>& describe) {
  v1::Command command;
  v1::GraphNode& node = *command.mutable_node();
  if (last_node_ > 0) {
    node.add_after(last_node_);
  }
  node.set_id(++last_node_);
  describe(node);
  send(command);
  return last_node_;
}

void Driver::flush() {
  v1::Command command;
  command.mutable_flush();
  send(command);
}

void Driver::send_commands(const StoredContent& commands) {
  for (std::uint64_t number = 0; number < commands.piece_count(); ++number) {
    const std::string piece = read_piece(journal_, commands.id, number);
    if (!lanes_.commands().write(std::as_bytes(std::span(piece)))) {
      throw Ended();
    }
  }
}

void Driver::upload(std::uint64_t address, const StoredContent& content) {
  if (content.bytes == 0) {
    return;
  }
  const std::uint64_t node = send_node([&](v1::GraphNode& message) {
    v1::Copy& copy = *message.mutable_copy();
    copy.mutable_destination()->set_address(address);
    copy.set_row_bytes(content.bytes);
    copy.set_upload_mode(v1::UPLOAD_MODE_EAGER);
  });
  static_assert(wire::piece_bytes <= wire::max_chunk_bytes);
  for (std::uint64_t number = 0; number < content.piece_count(); ++number) {
    const std::string piece = read_piece(journal_, content.id, number);
    const wire::ChunkHeader header{node, piece.size()};
    if (!lanes_.uploads().write(std::as_bytes(std::span(&header, 1))) ||
        !lanes_.uploads().write(std::as_bytes(std::span(piece)))) {
      throw Ended();
    }
  }
}

void Driver::replay(const v1::Submission& submission) {
  const std::uint64_t first = last_node_ + 1;
  {
    const std::scoped_lock lock(mutex_);
    first_replay_ = first;
  }
  for (int graph = 1; const std::uint64_t count : submission.replays()) {
    for (std::uint64_t round = 0; round < count; ++round) {
      const std::uint64_t node = send_node([&](v1::GraphNode& message) { message.mutable_replay()->set_graph(graph); });
      if (const std::uint64_t sent = node - first + 1;
          sent % replays_ahead == 0 && sent > replays_ahead && !listener_.await_completion(node - replays_ahead)) {
        throw Ended();
      }
    }
    ++graph;
  }
}

std::uint64_t Driver::ask_for(const v1::Range& range) {
  if (range.bytes() == 0) {
    return 0;
  }
  if (range.bytes() <= wire::max_inline_bytes) {
    listener_.expect_download(last_node_ + 1, range.bytes());
  }
  return send_node([&](v1::GraphNode& message) {
    message.mutable_copy()->mutable_source()->set_address(range.address());
    message.mutable_copy()->set_row_bytes(range.bytes());
  });
}

void Driver::release(const v1::Submission& submission) {
  for (int graph = 1; graph <= submission.replays_size(); ++graph) {
    v1::Command command;
    command.mutable_release_graph()->set_graph(graph);
    send(command);
  }
  for (const v1::Allocate& allocation : submission.allocations()) {
    send_node([&](v1::GraphNode& message) { message.mutable_release()->set_address(allocation.range().address()); });
  }
}

std::string Driver::collect(std::uint64_t node, const StoredContent& result, RunOutcome& outcome, const Store& store) {
  support::Sha256 hash;
  std::size_t unstored_bytes = 0;
  for (const UnstoredPiece& piece : outcome.pieces) {
    unstored_bytes += piece.data.size();
  }
  for (std::uint64_t number = 0; number < result.piece_count(); ++number) {
    std::optional<std::string> data =
        result.bytes <= wire::max_inline_bytes
            ? listener_.await_download(node)
            : read_chunks(node, std::min<std::uint64_t>(wire::piece_bytes, result.bytes - number * wire::piece_bytes));
    if (!data) {
      throw Ended();
    }
    hash.add(*data);
    unstored_bytes += data->size();
    outcome.pieces.push_back({result.id, number, std::move(*data)});
    if (unstored_bytes >= most_unstored_bytes) {
      store(std::exchange(outcome.pieces, {}));
      unstored_bytes = 0;
    }
  }
  return hash.finish();
}

std::string Driver::read_chunks(std::uint64_t node, std::size_t bytes) {
  const auto read = [this](auto destination) {
    if (!lanes_.downloads().read(std::as_writable_bytes(destination))) {
      throw Ended();
    }
  };
  std::string data(bytes, '\0');
  for (std::span rest(data); !rest.empty();) {
    if (chunk_left_ == 0) {
      wire::ChunkHeader header{};
      read(std::span(&header, 1));
      if (header.node != node || header.bytes == 0) {
        throw std::runtime_error("the executor sent data that was not asked for");
      }
      chunk_left_ = header.bytes;
    }
    const std::size_t taken = std::min<std::uint64_t>(rest.size(), chunk_left_);
    read(rest.first(taken));
    rest = rest.subspan(taken);
    chunk_left_ -= taken;
  }
  return data;
}

}  // namespace tandem::daemon
