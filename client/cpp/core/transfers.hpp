// Moves the data of copies between the client's memory and the bulk lanes, each lane on a thread that starts with the
// first transfer.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "client/cpp/core/region.hpp"
#include "wire/ring.hpp"

namespace tandem::client {

/// The client's end of one copy, and how much of it has been moved.
class Transfer {
 public:
  explicit Transfer(const Region& region) : region_(region), remaining_(region.bytes()) {}

  [[nodiscard]] const Region& region() const { return region_; }
  [[nodiscard]] std::size_t remaining() const { return remaining_; }

  void read_next(std::span<std::byte> packed);
  /// Waits while writing is held. Throws if that is more than remains.
  void write_next(std::span<const std::byte> packed);
  void hold_writing(bool held);
  /// After this the memory, which its owner may now free, is never touched: reads give zeros and writes are dropped.
  void abandon();

 private:
  const Region region_;
  std::atomic<std::size_t> remaining_;
  std::mutex mutex_;
  std::condition_variable released_;
  bool held_ = false;
  bool abandoned_ = false;
};

/// Thread-safe.
class Transfers {
 public:
  /// Both are called on a transfer's thread with no lock held: when a download is whole, and when a lane is damaged.
  Transfers(wire::Lanes& lanes, std::function<void()> on_arrival, std::function<void(const std::string&)> on_fault);

  /// Sends the chunks after those of all earlier calls.
  void upload(std::uint64_t node, std::shared_ptr<Transfer> transfer);
  void expect_download(std::uint64_t node, std::shared_ptr<Transfer> transfer);
  void forget_download(std::uint64_t node);
  /// Call once the lanes are closed.
  void join();

 private:
  void start(std::thread& thread, void (Transfers::*work)());
  bool send_at_once(std::uint64_t node, Transfer& transfer);
  void send_uploads();
  void send_chunks(std::uint64_t node, Transfer& transfer);
  void receive_downloads();

  wire::Lanes& lanes_;
  const std::function<void()> on_arrival_;
  const std::function<void(const std::string&)> on_fault_;

  std::mutex mutex_;
  std::condition_variable upload_added_;
  /// The first stays until all of it is in the lane.
  std::deque<std::pair<std::uint64_t, std::shared_ptr<Transfer>>> uploads_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Transfer>> downloads_;
  bool joining_ = false;
  std::thread uploader_;
  std::thread downloader_;
};

}  // namespace tandem::client
