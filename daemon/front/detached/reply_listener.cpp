#include "daemon/front/detached/reply_listener.hpp"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include "wire/detached_limits.hpp"

namespace tandem::daemon {
namespace {

/// Only a built program is ever longer, and that is of no use here.
constexpr std::uint32_t max_reply_bytes = std::uint32_t{16} << 20;
constexpr std::size_t max_failure_bytes = 8192;
constexpr std::string_view cut_notice = "\ntandem: the log is full, and the rest was dropped\n";

template <typename Message>
Message parse(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) {
    throw std::runtime_error("malformed " + message.GetTypeName());
  }
  return message;
}

}  // namespace

ReplyListener::ReplyListener(Job& job, wire::Ring& replies)
    : job_(job), replies_(replies), thread_([this] {
        try {
          while (read_reply()) {
          }
        } catch (const std::exception& error) {
          job_.end(Ending::crashed, fmt::format("the job's lanes failed: {}", error.what()));
        }
        const std::scoped_lock lock(mutex_);
        ended_ = true;
        heard_.notify_all();
      }) {}

// A Reply is not parsed as a whole, since the lists in a ProgramBuilt can take a hundred times their encoded size.
bool ReplyListener::read_reply() {
  std::uint32_t length = 0;
  if (!replies_.read(std::as_writable_bytes(std::span(&length, 1)))) {
    return false;
  }
  std::string reply;
  for (std::uint32_t left = length; left > 0; left -= reply.size()) {
    reply.resize(std::min(left, max_reply_bytes));
    if (!replies_.read(std::as_writable_bytes(std::span(reply)))) {
      return false;
    }
  }
  if (length <= max_reply_bytes) {
    google::protobuf::io::CodedInputStream fields(reinterpret_cast<const std::uint8_t*>(reply.data()),
                                                  static_cast<int>(length));
    const auto kind = static_cast<int>(fields.ReadTag() >> 3);
    std::string body;
    if (int bytes = 0; !fields.ReadVarintSizeAsInt(&bytes) || !fields.ReadString(&body, bytes)) {
      throw std::runtime_error("malformed reply");
    }
    hear(kind, body);
  }
  return true;
}

void ReplyListener::hear(int kind, const std::string& body) {
  if (kind == v1::Reply::kFailedFieldNumber) {
    const auto failed = parse<v1::Failed>(body);
    job_.end_for_failure(failed.code(), printable_lines(failed.message().substr(0, max_failure_bytes)));
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (kind == v1::Reply::kCompletedFieldNumber) {
    completed_ = std::max(completed_, parse<v1::Completed>(body).last());
    if (completed_ >= awaited_) {
      heard_.notify_all();
    }
  } else if (kind == v1::Reply::kDownloadedFieldNumber) {
    auto downloaded = parse<v1::Downloaded>(body);
    const auto expected = downloads_.find(downloaded.node());
    if (expected == downloads_.end() || expected->second.bytes != downloaded.data().size()) {
      throw std::runtime_error("the executor sent data that was not asked for");
    }
    expected->second.data = std::move(*downloaded.mutable_data());
    heard_.notify_all();
  } else if (kind == v1::Reply::kPrintedFieldNumber && log_.size() <= wire::max_log_bytes) {
    log_ += parse<v1::Printed>(body).text();
    if (log_.size() > wire::max_log_bytes) {
      log_.resize(wire::max_log_bytes);
      log_ += cut_notice;
    }
  }
}

bool ReplyListener::await_completion(std::uint64_t node) {
  std::unique_lock lock(mutex_);
  awaited_ = node;
  heard_.wait(lock, [&] { return ended_ || completed_ >= node; });
  return !ended_ && !job_.ending();
}

void ReplyListener::expect_download(std::uint64_t node, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  downloads_[node] = {bytes};
}

std::optional<std::string> ReplyListener::await_download(std::uint64_t node) {
  std::unique_lock lock(mutex_);
  heard_.wait(lock, [&] { return ended_ || downloads_.at(node).data; });
  return std::move(downloads_.extract(node).mapped().data);
}

std::uint64_t ReplyListener::completed() const {
  const std::scoped_lock lock(mutex_);
  return completed_;
}

std::string ReplyListener::log(std::size_t offset) const {
  const std::scoped_lock lock(mutex_);
  return log_.substr(std::min(offset, log_.size()));
}

void ReplyListener::clear_log() {
  const std::scoped_lock lock(mutex_);
  log_.clear();
}

}  // namespace tandem::daemon
