#include "client/cpp/core/transfers.hpp"

#include <fmt/core.h>

#include <cstring>

#include "wire/chunks.hpp"

namespace tandem::client {

void Transfer::read_next(std::span<std::byte> packed) {
  const std::scoped_lock lock(mutex_);
  if (abandoned_) {
    std::memset(packed.data(), 0, packed.size());
  } else {
    region_.gather(region_.bytes() - remaining_, packed);
  }
  remaining_ -= packed.size();
}

void Transfer::write_next(std::span<const std::byte> packed) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [this] { return !held_ || abandoned_; });
  if (packed.size() > remaining_) {
    throw std::runtime_error("the server sent more data than a copy asked for");
  }
  if (!abandoned_) {
    region_.scatter(region_.bytes() - remaining_, packed);
  }
  remaining_ -= packed.size();
}

void Transfer::hold_writing(bool held) {
  const std::scoped_lock lock(mutex_);
  held_ = held;
  released_.notify_one();
}

void Transfer::abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  released_.notify_one();
}

Transfers::Transfers(wire::Lanes& lanes, std::function<void()> on_arrival,
                     std::function<void(const std::string&)> on_fault)
    : lanes_(lanes), on_arrival_(std::move(on_arrival)), on_fault_(std::move(on_fault)) {}

void Transfers::start(std::thread& thread, void (Transfers::*work)()) {
  if (thread.joinable()) {
    return;
  }
  thread = std::thread([this, work] {
    try {
      (this->*work)();
    } catch (const std::exception& error) {
      on_fault_(error.what());
    }
  });
}

void Transfers::upload(std::uint64_t node, std::shared_ptr<Transfer> transfer) {
  {
    const std::scoped_lock lock(mutex_);
    if (uploads_.empty() && send_at_once(node, *transfer)) {
      return;
    }
    uploads_.emplace_back(node, std::move(transfer));
    start(uploader_, &Transfers::send_uploads);
  }
  upload_added_.notify_one();
}

bool Transfers::send_at_once(std::uint64_t node, Transfer& transfer) try {
  if (!wire::takes_directly(lanes_.uploads(), transfer.remaining())) {
    return false;
  }
  send_chunks(node, transfer);
  return true;
} catch (const std::runtime_error&) {
  // The lane's thread will meet the damage too, and can report it without the caller's locks.
  return false;
}

void Transfers::expect_download(std::uint64_t node, std::shared_ptr<Transfer> transfer) {
  const std::scoped_lock lock(mutex_);
  downloads_.emplace(node, std::move(transfer));
  start(downloader_, &Transfers::receive_downloads);
}

void Transfers::forget_download(std::uint64_t node) {
  const std::scoped_lock lock(mutex_);
  downloads_.erase(node);
}

void Transfers::join() {
  {
    const std::scoped_lock lock(mutex_);
    joining_ = true;
  }
  upload_added_.notify_one();
  for (std::thread* thread : {&uploader_, &downloader_}) {
    if (thread->joinable()) {
      thread->join();
    }
  }
}

void Transfers::send_uploads() {
  for (;;) {
    std::unique_lock lock(mutex_);
    upload_added_.wait(lock, [this] { return joining_ || !uploads_.empty(); });
    if (joining_) {
      return;
    }
    const auto [node, transfer] = uploads_.front();
    lock.unlock();
    send_chunks(node, *transfer);
    lock.lock();
    uploads_.pop_front();
  }
}

void Transfers::send_chunks(std::uint64_t node, Transfer& transfer) {
  wire::write_chunks(lanes_.uploads(), node, transfer.remaining(),
                     [&](std::uint64_t /*offset*/, std::span<std::byte> space) { transfer.read_next(space); });
}

void Transfers::receive_downloads() {
  wire::Ring& lane = lanes_.downloads();
  for (wire::ChunkHeader header{}; lane.read(std::as_writable_bytes(std::span(&header, 1)));) {
    std::shared_ptr<Transfer> transfer;
    {
      const std::scoped_lock lock(mutex_);
      const auto found = downloads_.find(header.node);
      if (found == downloads_.end()) {
        throw std::runtime_error(fmt::format("the server sent data for node {}, which expects none", header.node));
      }
      transfer = found->second;
    }
    for (std::size_t left = header.bytes; left > 0;) {
      const auto arrived = lane.readable();
      if (arrived.empty()) {
        return;
      }
      const std::size_t bytes = std::min({left, arrived.size(), wire::chunk_bytes});
      transfer->write_next(arrived.first(bytes));
      lane.consume(bytes);
      left -= bytes;
    }
    if (transfer->remaining() == 0) {
      on_arrival_();
    }
  }
}

}  // namespace tandem::client
