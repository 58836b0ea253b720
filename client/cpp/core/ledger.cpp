#include "client/cpp/core/ledger.hpp"

#include <algorithm>
#include <cstdio>

#include "client/cpp/core/mirrors.hpp"
#include "client/cpp/core/refuse.hpp"
#include "wire/limits.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_unfinished_nodes = 8192;
constexpr std::uint64_t nodes_between_polls = 64;
constexpr auto time_between_polls = 20ms;
/// Any node may be held up until its ChangesWanted has been read.
constexpr auto time_between_polls_with_mirrors = 1ms;
constexpr int replies_at_a_time = 1024;
constexpr int max_compared_downloads = 64;
constexpr auto longest_wait_behind_gates = 5s;

Error inherited_error() {
  return {v1::ERROR_CODE_CONNECTION, "the job belongs to the parent process, and cannot be used after fork"};
}

std::pair<const std::byte*, const std::byte*> extent_of(const Region& region) {
  return {region.start, region.start + region.extent().size()};
}

bool is_chunked(const DownloadDuty& download) { return download.transfer->region().bytes() > wire::max_inline_bytes; }

}  // namespace

bool Event::ended() const {
  if (!Ledger::has_ended(*this)) {
    ledger_->inherited() ? ledger_->wait(*this) : ledger_->poll();
  }
  return Ledger::has_ended(*this);
}

Ledger::Ledger(wire::Lanes& lanes, AddressSpace& addresses, Trace* trace, Mirrors* mirrors)
    : lanes_(lanes),
      addresses_(addresses),
      trace_(trace),
      mirrors_(mirrors),
      transfers_(
          lanes,
          [this] {
            const Lock lock(mutex_);
            changed_.notify_all();
          },
          [this](const std::string& reason) { end(reason); }),
      watcher_([this] { watch(); }) {}

// -------------------------------------------------------------------------------------------------------- Entering

EventPtr Ledger::enter(v1::GraphNode& node, const Placement& placement, Duty duty) {
  node.clear_after();
  node.clear_behind();
  for (const EventPtr& earlier : placement.after) {
    if (earlier == nullptr || (has_ended(*earlier) && !earlier->failure_)) {
      continue;
    }
    if (earlier->ledger_ != this || earlier->node_ == 0) {
      refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a command depends on an event that is no node of its job");
    }
    node.add_after(earlier->node_);
  }
  if (placement.behind != nullptr && !has_ended(*placement.behind)) {
    node.add_behind(placement.behind->node_);
  }

  const Lock lock(mutex_);
  if (last_node_ % nodes_between_polls == nodes_between_polls - 1) {
    take_replies();
  }
  node.set_id(++last_node_);
  auto event = std::make_shared<Event>(*this, last_node_);
  Entry& entry = unfinished_[last_node_];
  entry.event = event;
  entry.duty = std::move(duty);
  if (Queue* queue = placement.queue) {
    order_in_queue(node, placement);
    entry.queue = queue->shared_from_this();
    entry.place_in_queue = queue->unfinished_.insert(queue->unfinished_.end(), last_node_);
  }
  begin_duty(last_node_, entry);
  if (end_) {
    finish(last_node_, end_);
  }
  crowded_.store(unfinished_.size() >= max_unfinished_nodes, std::memory_order_relaxed);
  rouse_watcher();
  return event;
}

void Ledger::order_in_queue(v1::GraphNode& node, const Placement& placement) {
  Queue& queue = *placement.queue;
  const std::list<std::uint64_t>& earlier = queue.unfinished_;
  if (queue.options_.in_order) {
    const std::uint64_t latest = placement.role == QueueRole::part ? queue.last_holder_ : queue.last_join_;
    if (!earlier.empty() && latest >= earlier.front()) {
      node.add_behind(latest);
    }
    queue.last_join_ = placement.role == QueueRole::part ? queue.last_join_ : node.id();
    queue.last_holder_ = placement.role == QueueRole::command ? node.id() : queue.last_holder_;
    return;
  }
  if (placement.behind_queue) {
    for (auto other = earlier.rbegin(); other != earlier.rend() && *other >= queue.last_join_; ++other) {
      node.add_behind(*other);
    }
    queue.last_join_ = node.id();
  } else if (unfinished_.contains(queue.last_holder_)) {
    node.add_behind(queue.last_holder_);
  }
  if (placement.holds_queue) {
    queue.last_holder_ = node.id();
  }
}

void Ledger::enter_build(std::uint64_t program, std::shared_ptr<Build> build) {
  const Lock lock(mutex_);
  if (!end_) {
    builds_.emplace(program, std::move(build));
    rouse_watcher();
  }
}

void Ledger::begin_duty(std::uint64_t node, Entry& entry) {
  if (const auto* upload = std::get_if<UploadDuty>(&entry.duty)) {
    if (upload->on_request) {
      ++eager_blockers_;
      entry.awaits_opening = true;
    } else if (!end_) {
      transfers_.upload(node, upload->transfer);
    }
  } else if (const auto* download = std::get_if<DownloadDuty>(&entry.duty)) {
    const Region& region = download->transfer->region();
    if (is_chunked(*download) && !end_) {
      // An earlier download's inline data may still be in the reply lane when these chunks arrive.
      entry.awaits_opening = may_be_downloading_to(region);
      download->transfer->hold_writing(entry.awaits_opening);
      transfers_.expect_download(node, download->transfer);
    }
    download_extents_.insert(extent_of(region));
    longest_download_ = std::max(longest_download_, region.extent().size());
  } else if (const auto* gate = std::get_if<GateDuty>(&entry.duty)) {
    ++unclosed_gates_;
    ++eager_blockers_;
    entry.awaits_opening = gate->task != nullptr;
  }
  if (entry.awaits_opening) {
    add_interest();
  }
}

v1::UploadMode Ledger::upload_mode(const Region& source) {
  const Lock lock(mutex_);
  if (unclosed_gates_ > 0 || may_be_downloading_to(source)) {
    return v1::UPLOAD_MODE_ON_REQUEST;
  }
  if (source.bytes() <= wire::max_inline_bytes) {
    return v1::UPLOAD_MODE_INLINE;
  }
  return eager_blockers_ == 0 ? v1::UPLOAD_MODE_EAGER : v1::UPLOAD_MODE_ON_REQUEST;
}

bool Ledger::may_be_downloading_to(const Region& region) const {
  const auto [begin, end] = extent_of(region);
  auto download = download_extents_.lower_bound({end, nullptr});
  for (int compared = 0; download != download_extents_.begin(); ++compared) {
    --download;
    if (download->first + longest_download_ <= begin) {
      return false;
    }
    if (download->second > begin || compared == max_compared_downloads) {
      return true;
    }
  }
  return false;
}

bool Ledger::close_gate(std::uint64_t node) {
  const Lock lock(mutex_);
  const auto found = unfinished_.find(node);
  auto* gate = found == unfinished_.end() ? nullptr : std::get_if<GateDuty>(&found->second.duty);
  if (gate == nullptr || gate->closed) {
    return false;
  }
  gate->closed = true;
  gate->running = false;
  --unclosed_gates_;
  if (end_) {
    finish(node, end_);
    changed_.notify_all();
  }
  return !end_;
}

std::vector<std::uint64_t> Ledger::held_gates() {
  const Lock lock(mutex_);
  std::vector<std::uint64_t> nodes;
  for (const auto& [node, entry] : unfinished_) {
    if (const auto* gate = std::get_if<GateDuty>(&entry.duty); gate != nullptr && gate->opened && !gate->closed) {
      nodes.push_back(node);
    }
  }
  return nodes;
}

// --------------------------------------------------------------------------------------------------------- Replies

bool Ledger::take_replies() {
  if (listening_ || end_) {
    return false;
  }
  wire::Ring& lane = lanes_.replies();
  int taken = 0;
  try {
    for (; taken < replies_at_a_time && (stalled_ || (lane.await_message(0ns) && lane.read_message(reply_))); ++taken) {
      const std::size_t unfinished_before = unfinished_.size();
      stalled_ = !apply(reply_);
      if (stalled_) {
        taken += unfinished_.size() != unfinished_before ? 1 : 0;
        break;
      }
    }
  } catch (const std::runtime_error& error) {
    fail_all(error.what());
    return true;
  }
  if (taken > 0) {
    changed_.notify_all();
  }
  return taken > 0;
}

/// False if the rest of the reply has to wait for a download's data.
bool Ledger::apply(v1::Reply& reply) {
  switch (reply.reply_case()) {
    case v1::Reply::kCompleted:
      return complete(*reply.mutable_completed());
    case v1::Reply::kFailed:
      finish(reply.failed().node(), Error(reply.failed().code(), reply.failed().message()));
      break;
    case v1::Reply::kTiming:
      entry_of(reply.timing().node()).event->timing_ = std::make_unique<v1::Timing>(reply.timing());
      break;
    case v1::Reply::kOpened:
      open(reply.opened().node());
      break;
    case v1::Reply::kProgramBuilt:
      if (const auto build = builds_.extract(reply.program_built().program())) {
        build.mapped()->result = std::move(*reply.mutable_program_built());
        build.mapped()->done = true;
      }
      break;
    case v1::Reply::kDownloaded:
      store(reply.downloaded());
      break;
    case v1::Reply::kPrinted:
      std::fwrite(reply.printed().text().data(), 1, reply.printed().text().size(), stdout);
      std::fflush(stdout);
      break;
    case v1::Reply::kKernelReport:
      std::fwrite(reply.kernel_report().text().data(), 1, reply.kernel_report().text().size(), stderr);
      break;
    case v1::Reply::kTraceRecord:
      if (trace_ != nullptr) {
        trace_->take(reply.trace_record());
      }
      break;
    case v1::Reply::kChangesWanted:
      mirrors().take(reply.changes_wanted());
      break;
    case v1::Reply::kServerChanges:
      mirrors().take(reply.server_changes());
      break;
    case v1::Reply::REPLY_NOT_SET:
      break;
  }
  return true;
}

Mirrors& Ledger::mirrors() {
  if (mirrors_ == nullptr) {
    throw std::runtime_error("the server spoke of mirrored memory, of which there is none");
  }
  return *mirrors_;
}

void Ledger::store(const v1::Downloaded& reply) {
  const auto* download = std::get_if<DownloadDuty>(&entry_of(reply.node()).duty);
  if (download == nullptr || is_chunked(*download)) {
    throw std::runtime_error(fmt::format("the server sent inline data for node {}, which expects none", reply.node()));
  }
  download->transfer->write_next(std::as_bytes(std::span(reply.data())));
}

bool Ledger::complete(v1::Completed& range) {
  for (; range.first() <= range.last(); range.set_first(range.first() + 1)) {
    const auto* download = std::get_if<DownloadDuty>(&entry_of(range.first()).duty);
    if (download != nullptr && download->transfer->remaining() > 0) {
      return false;
    }
    finish(range.first(), std::nullopt);
  }
  return true;
}

void Ledger::open(std::uint64_t node) {
  Entry& entry = entry_of(node);
  auto* gate = std::get_if<GateDuty>(&entry.duty);
  if (std::exchange(entry.awaits_opening, false)) {
    --interests_;
    if (gate != nullptr) {
      gate->running = true;
      pool_.post(std::bind_front(std::exchange(gate->task, nullptr), node));
    } else if (const auto* download = std::get_if<DownloadDuty>(&entry.duty)) {
      download->transfer->hold_writing(false);
    } else {
      transfers_.upload(node, std::get<UploadDuty>(entry.duty).transfer);
    }
  } else if (gate != nullptr && gate->opened) {
    end_event(*gate->opened, std::nullopt);
  }
}

Ledger::Entry& Ledger::entry_of(std::uint64_t node) {
  const auto found = unfinished_.find(node);
  if (found == unfinished_.end()) {
    throw std::runtime_error(fmt::format("the server spoke of node {}, which is not under way", node));
  }
  return found->second;
}

// ---------------------------------------------------------------------------------------------------------- Ending

void Ledger::finish(std::uint64_t node, const std::optional<Error>& failure) {
  Entry& entry = entry_of(node);
  end_duty(node, entry, failure);
  end_event(*entry.event, failure);
  if (entry.queue) {
    entry.queue->unfinished_.erase(entry.place_in_queue);
    if (failure) {
      entry.queue->failures_.push_back(entry.event);
    }
  }
  unfinished_.erase(node);
}

void Ledger::end_duty(std::uint64_t node, Entry& entry, const std::optional<Error>& failure) {
  interests_ -= entry.awaits_opening ? 1 : 0;
  if (const auto* release = std::get_if<ReleaseDuty>(&entry.duty)) {
    if (release->allocation.kind == v1::MEMORY_KIND_MIRRORED) {
      mirrors().remove(release->allocation.address);
    }
    addresses_.reclaim(release->allocation);
  } else if (const auto* upload = std::get_if<UploadDuty>(&entry.duty)) {
    upload->transfer->abandon();
    eager_blockers_ -= upload->on_request ? 1 : 0;
  } else if (const auto* download = std::get_if<DownloadDuty>(&entry.duty)) {
    download->transfer->abandon();
    transfers_.forget_download(node);
    download_extents_.erase(download_extents_.find(extent_of(download->transfer->region())));
    longest_download_ = download_extents_.empty() ? 0 : longest_download_;
  } else if (const auto* timed = std::get_if<TimingDuty>(&entry.duty); timed != nullptr && entry.event->timing_) {
    entry.event->timing_->set_submitted(timed->first->timing().submitted());
    entry.event->timing_->set_started(timed->first->timing().started());
  } else if (auto* gate = std::get_if<GateDuty>(&entry.duty)) {
    --eager_blockers_;
    unclosed_gates_ -= gate->closed ? 0 : 1;
    if (gate->opened) {
      end_event(*gate->opened, failure);
    }
    if (gate->task) {
      // It never ran, but destroying what it holds runs the application's code too.
      pool_.post([unused = std::exchange(gate->task, nullptr)] {});
    }
  }
}

void Ledger::end_event(Event& event, const std::optional<Error>& failure) {
  if (has_ended(event)) {
    return;
  }
  event.failure_ = failure;
  event.ended_.store(true, std::memory_order_release);
  interests_ -= event.callbacks_.size();
  for (auto& callback : std::exchange(event.callbacks_, {})) {
    pool_.post(std::exchange(callback, nullptr));
  }
}

void Ledger::fail_all(const std::string& reason) {
  if (end_) {
    return;
  }
  if (trace_ != nullptr) {
    trace_->finish(reason);
  }
  end_ = Error(v1::ERROR_CODE_CONNECTION, "the job has ended: " + reason);
  lanes_.close();
  std::vector<std::uint64_t> nodes;
  for (const auto& [node, entry] : unfinished_) {
    // A host task that is running still uses the application's data, so its node ends when it returns.
    if (const auto* gate = std::get_if<GateDuty>(&entry.duty); gate == nullptr || !gate->running) {
      nodes.push_back(node);
    }
  }
  std::ranges::sort(nodes);
  for (const std::uint64_t node : nodes) {
    finish(node, end_);
  }
  builds_.clear();
  changed_.notify_all();
  watcher_roused_.notify_one();
}

void Ledger::end(const std::string& reason) {
  // Results that arrived before the end still count. Closing first gets the listener out of the ring.
  lanes_.close();
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return !listening_; });
  while (take_replies()) {
  }
  fail_all(reason);
}

void Ledger::join() {
  watcher_.join();
  transfers_.join();
}

EventPtr Ledger::inherited_event() {
  auto event = std::make_shared<Event>(*this, 0);
  wait(*event);
  return event;
}

// --------------------------------------------------------------------------------------------------------- Waiting

template <typename Condition>
bool Ledger::wait_until(Lock& lock, const Condition& condition, Deadline deadline) {
  WaitProgress progress;
  const bool is_watcher = std::this_thread::get_id() == watcher_id_;
  while (!condition()) {
    if (take_replies()) {
      continue;
    }
    if (deadline && Clock::now() >= *deadline) {
      return false;
    }
    if (progress.due()) {
      progress.show(unfinished_work());
    }
    const Deadline wake = deadline || is_watcher || unfinished_.empty() ? deadline : progress.deadline();
    // Once the lanes are closed, only the reason is still to come, and it comes through `end`.
    if (!listening_ && !stalled_ && !lanes_.replies().closed()) {
      listen(lock, wake);
    } else if (wake) {
      changed_.wait_until(lock, *wake);
    } else {
      changed_.wait(lock);
    }
  }
  return true;
}

WaitProgress::Unfinished Ledger::unfinished_work() const {
  WaitProgress::Unfinished work{.commands = unfinished_.size()};
  for (const auto& [node, entry] : unfinished_) {
    const auto* upload = std::get_if<UploadDuty>(&entry.duty);
    const auto* download = std::get_if<DownloadDuty>(&entry.duty);
    if (upload != nullptr || download != nullptr) {
      const Transfer& transfer = upload != nullptr ? *upload->transfer : *download->transfer;
      work.bytes += transfer.region().bytes();
      work.bytes_left += transfer.remaining();
    }
  }
  return work;
}

void Ledger::listen(Lock& lock, Deadline deadline) {
  listening_ = true;
  lock.unlock();
  std::optional<std::string> fault;
  try {
    lanes_.replies().await_message(deadline ? wire::Patience(*deadline - Clock::now()) : std::nullopt);
  } catch (const std::runtime_error& error) {
    fault = error.what();
  }
  lock.lock();
  listening_ = false;
  changed_.notify_all();
  if (fault) {
    fail_all(*fault);
  }
}

void Ledger::poll() {
  const Lock lock(mutex_);
  take_replies();
}

void Ledger::wait(const Event& event) {
  if (inherited()) {
    auto& orphan = const_cast<Event&>(event);
    orphan.failure_ = inherited_error();
    orphan.ended_ = true;
    return;
  }
  Lock lock(mutex_);
  wait_until(lock, [&] { return has_ended(event); });
}

void Ledger::wait(Queue& queue) {
  Lock lock(mutex_);
  const std::uint64_t last = last_node_;
  wait_until(lock, [&] { return queue.unfinished_.empty() || queue.unfinished_.front() > last; });
}

void Ledger::wait(const Build& build) {
  if (inherited()) {
    throw inherited_error();
  }
  Lock lock(mutex_);
  wait_until(lock, [&] { return build.done || end_; });
  if (!build.done) {
    throw Error(*end_);
  }
}

void Ledger::wait_for_all() {
  Lock lock(mutex_);
  std::vector<EventPtr> events;
  events.reserve(unfinished_.size());
  for (const auto& [node, entry] : unfinished_) {
    events.push_back(entry.event);
  }
  for (const EventPtr& event : events) {
    wait_until(lock, [&] { return has_ended(*event); });
  }
  lock.unlock();
  pool_.drain();
}

void Ledger::wait_for_room() {
  if (crowded_.load(std::memory_order_relaxed)) {
    Lock lock(mutex_);
    wait_until(lock, [this] { return unfinished_.size() < max_unfinished_nodes * 3 / 4 || unclosed_gates_ > 0; });
  }
}

bool Ledger::wait_for_releases(const std::function<bool()>& attempt) {
  Lock lock(mutex_);
  // A release may be waiting for a gate that only the caller can close.
  return wait_until(lock, attempt,
                    unclosed_gates_ > 0 ? Deadline(Clock::now() + longest_wait_behind_gates) : std::nullopt);
}

void Ledger::when_ended(Event& event, std::function<void()> callback) {
  if (!event.ended()) {
    const Lock lock(mutex_);
    if (!has_ended(event)) {
      event.callbacks_.push_back(std::move(callback));
      add_interest();
      return;
    }
  }
  callback();
}

std::vector<EventPtr> Ledger::take_failures(Queue& queue) {
  const Lock lock(mutex_);
  take_replies();
  std::ranges::sort(queue.failures_, {}, &Event::node);
  return std::exchange(queue.failures_, {});
}

// ----------------------------------------------------------------------------------------------- The ledger's thread

void Ledger::add_interest() {
  if (interests_++ == 0) {
    watcher_roused_.notify_one();
  }
}

void Ledger::rouse_watcher() {
  if (std::exchange(watcher_asleep_, false)) {
    watcher_roused_.notify_one();
  }
}

void Ledger::watch() {
  Lock lock(mutex_);
  watcher_id_ = std::this_thread::get_id();
  // It stays up for one poll after the last node, so that a loop of launches and waits need not rouse it each time.
  for (std::uint64_t node_at_last_poll = 0; !end_;) {
    if (interests_ > 0) {
      wait_until(lock, [this] { return interests_ == 0 || end_; });
    } else if (unfinished_.empty() && builds_.empty() && last_node_ == node_at_last_poll) {
      watcher_asleep_ = true;
      watcher_roused_.wait(lock);
    } else {
      node_at_last_poll = last_node_;
      const bool has_mirrors = mirrors_ != nullptr && mirrors_->in_use();
      watcher_roused_.wait_for(lock, has_mirrors ? time_between_polls_with_mirrors : time_between_polls);
      while (take_replies()) {
      }
    }
  }
}

}  // namespace tandem::client
