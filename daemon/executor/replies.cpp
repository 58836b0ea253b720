#include "daemon/executor/replies.hpp"

#include <cstring>

namespace tandem::daemon {
namespace {

constexpr std::size_t most_gathered_bytes = std::size_t{128} << 10;
constexpr std::size_t most_backlog_bytes = std::size_t{64} << 20;
constexpr std::size_t comfortable_backlog_bytes = std::size_t{1} << 20;
/// Roughly what the queue spends on each batch.
constexpr std::size_t batch_overhead_bytes = 128;

}  // namespace

void Replies::completed(scheduler::NodeId node) {
  v1::Completed& run = *completed_.mutable_completed();
  if (run.last() == 0 || run.last() + 1 != number(node)) {
    end_completed_run();
    run.set_first(number(node));
  }
  run.set_last(number(node));
}

void Replies::opened(scheduler::NodeId node) {
  v1::Reply reply;
  reply.mutable_opened()->set_node(number(node));
  send(reply);
}

void Replies::timing(const v1::Timing& timing) {
  *timing_.mutable_timing() = timing;
  append(timing_);
}

void Replies::downloaded(scheduler::NodeId node, const Region& source) {
  downloaded_.mutable_downloaded()->set_node(number(node));
  std::string& data = *downloaded_.mutable_downloaded()->mutable_data();
  data.resize(source.bytes());
  source.read(0, std::as_writable_bytes(std::span(data)));
  send(downloaded_);
}

void Replies::printed(scheduler::NodeId node, std::string_view text) {
  v1::Reply reply;
  reply.mutable_printed()->set_node(number(node));
  for (std::size_t start = 0; start < text.size(); start += most_gathered_bytes) {
    *reply.mutable_printed()->mutable_text() = text.substr(start, most_gathered_bytes);
    send(reply);
  }
}

void Replies::send(const v1::Reply& reply) {
  end_completed_run();
  append(reply);
  holds_urgent_ = holds_urgent_ || (holding_ && !reply.has_trace_record());
}

void Replies::hold() {
  end_completed_run();
  holding_ = true;
}

std::size_t Replies::mark_held() {
  end_completed_run();
  holds_urgent_ = false;
  return held_.size();
}

void Replies::release_held(std::size_t mark) {
  gathered_.append(held_, 0, mark);
  held_.erase(0, mark);
}

void Replies::stop_holding() {
  release_held(mark_held());
  holding_ = false;
}

void Replies::wait_for_room() const { wait_for_backlog(comfortable_backlog_bytes); }

void Replies::wait_for_backlog(std::size_t most_bytes) const {
  for (std::size_t backlog = backlog_bytes_; backlog > most_bytes; backlog = backlog_bytes_) {
    backlog_bytes_.wait(backlog);
  }
}

void Replies::end_completed_run() {
  if (completed_.completed().last() != 0) {
    append(completed_);
    completed_.mutable_completed()->set_last(0);
  }
}

void Replies::append(const v1::Reply& reply, std::string& to) {
  const auto length = static_cast<std::uint32_t>(reply.ByteSizeLong());
  to.append(reinterpret_cast<const char*>(&length), sizeof length);
  to.resize(to.size() + length);
  reply.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(&to[to.size() - length]));
  if (gathered_.size() > most_gathered_bytes) {
    write();
  }
}

void Replies::flush() {
  end_completed_run();
  if (!gathered_.empty()) {
    write();
  }
}

void Replies::write() {
  if (backlog_bytes_ == 0 && gathered_.size() <= lane_.capacity() / 2) {
    if (const auto space = lane_.writable(gathered_.size(), std::chrono::nanoseconds(0)); !space.empty()) {
      std::memcpy(space.data(), gathered_.data(), gathered_.size());
      lane_.publish(gathered_.size());
      gathered_.clear();
      return;
    }
  }
  wait_for_backlog(most_backlog_bytes);
  backlog_bytes_ += gathered_.size() + batch_overhead_bytes;
  backlog_.post([this, batch = gathered_] {
    lane_.write(std::as_bytes(std::span(batch)));
    backlog_bytes_ -= batch.size() + batch_overhead_bytes;
    backlog_bytes_.notify_all();
  });
  gathered_.clear();
}

}  // namespace tandem::daemon
