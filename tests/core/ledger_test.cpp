// Plays the server's part by hand, to reach orders of events that a real one gives only by chance.
#include "client/cpp/core/ledger.hpp"

#include <gmock/gmock.h>

#include <future>

#include "wire/limits.hpp"

namespace tandem::client {
namespace {

using testing::HasSubstr;

class LedgerTest : public testing::Test {
 protected:
  ~LedgerTest() override {
    ledger.end("the test is over");
    ledger.join();
  }

  EventPtr enter(Duty duty = {}) {
    v1::GraphNode node;
    return ledger.enter(node, {}, std::move(duty));
  }

  Region region(std::size_t offset, std::size_t bytes) {
    return Region::source_of({.source = &memory[offset], .row_bytes = bytes});
  }

  EventPtr download(std::size_t offset, std::size_t bytes) {
    return enter(DownloadDuty{std::make_shared<Transfer>(region(offset, bytes))});
  }

  void complete(std::uint64_t first, std::uint64_t last) {
    v1::Reply reply;
    reply.mutable_completed()->set_first(first);
    reply.mutable_completed()->set_last(last);
    lanes.replies().write_message(reply);
  }

  void open(std::uint64_t node) {
    v1::Reply reply;
    reply.mutable_opened()->set_node(node);
    lanes.replies().write_message(reply);
  }

  void send_chunk(std::uint64_t node, std::size_t bytes) {
    const wire::ChunkHeader header{.node = node, .bytes = bytes};
    lanes.downloads().write(std::as_bytes(std::span(&header, 1)));
    lanes.downloads().write(std::vector(bytes, std::byte{7}));
  }

  static constexpr std::size_t large = 100'000;
  std::vector<char> memory = std::vector<char>(32 << 20, 1);
  wire::Lanes lanes = wire::Lanes::create();
  AddressSpace addresses;
  Ledger ledger{lanes, addresses};
};

TEST_F(LedgerTest, NothingEndsBeforeAnEarlierDownloadHasLanded) {
  const EventPtr before = enter();
  const EventPtr copy = download(0, large);
  const EventPtr behind = enter();
  complete(1, 3);
  send_chunk(2, large - 1);
  ledger.wait(*before);
  EXPECT_FALSE(copy->ended());
  EXPECT_FALSE(behind->ended());
  send_chunk(2, 1);
  ledger.wait(*behind);
  EXPECT_FALSE(copy->failure());
  EXPECT_EQ(std::count(memory.begin(), memory.begin() + 2 * large, 7), large);
}

TEST_F(LedgerTest, ChunksDoNotOvertakeEarlierInlineDataForTheSameBytes) {
  download(0, 1);
  const EventPtr later = download(0, large);
  send_chunk(2, large);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  v1::Reply reply;
  reply.mutable_downloaded()->set_node(1);
  reply.mutable_downloaded()->set_data("x");
  lanes.replies().write_message(reply);
  complete(1, 1);
  open(2);
  complete(2, 2);
  ledger.wait(*later);
  EXPECT_EQ(memory[0], 7);
}

TEST_F(LedgerTest, BytesThatADownloadMayChangeAreReadOnRequest) {
  EXPECT_EQ(ledger.upload_mode(region(0, 100)), v1::UPLOAD_MODE_INLINE);
  download(1000, large);
  download(2000, 10);
  EXPECT_EQ(ledger.upload_mode(region(0, 1000)), v1::UPLOAD_MODE_INLINE);
  EXPECT_EQ(ledger.upload_mode(region(0, 1001)), v1::UPLOAD_MODE_ON_REQUEST);
  EXPECT_EQ(ledger.upload_mode(region(999 + large, 1)), v1::UPLOAD_MODE_ON_REQUEST);
  EXPECT_EQ(ledger.upload_mode(region(1000 + large, large)), v1::UPLOAD_MODE_EAGER);
}

TEST_F(LedgerTest, AGateHoldsBackInlineUploadsUntilClosedAndEagerOnesUntilItEnds) {
  const EventPtr gate = enter(GateDuty{.opened = std::make_shared<Event>(ledger, 0)});
  EXPECT_EQ(ledger.upload_mode(region(0, 1)), v1::UPLOAD_MODE_ON_REQUEST);
  EXPECT_TRUE(ledger.close_gate(1));
  EXPECT_FALSE(ledger.close_gate(1));
  EXPECT_EQ(ledger.upload_mode(region(0, 1)), v1::UPLOAD_MODE_INLINE);
  EXPECT_EQ(ledger.upload_mode(region(0, large)), v1::UPLOAD_MODE_ON_REQUEST);
  complete(1, 1);
  ledger.wait(*gate);
  EXPECT_EQ(ledger.upload_mode(region(0, large)), v1::UPLOAD_MODE_EAGER);
}

TEST_F(LedgerTest, AFailedUploadStillSendsItsChunksButLeavesItsMemoryAlone) {
  const std::size_t bytes = memory.size();
  const EventPtr upload = enter(UploadDuty{std::make_shared<Transfer>(region(0, bytes)), false});
  v1::Reply reply;
  reply.mutable_failed()->set_node(1);
  lanes.replies().write_message(reply);
  ledger.wait(*upload);
  memory = std::vector<char>();

  std::vector<std::byte> data;
  for (std::size_t received = 0; received < bytes; received += data.size()) {
    wire::ChunkHeader header{};
    ASSERT_TRUE(lanes.uploads().read(std::as_writable_bytes(std::span(&header, 1))));
    data.resize(header.bytes);
    ASSERT_TRUE(lanes.uploads().read(data));
  }
  EXPECT_EQ(data.back(), std::byte{0});
}

TEST_F(LedgerTest, ResultsThatArrivedBeforeTheEndCount) {
  const EventPtr first = enter();
  const EventPtr second = enter();
  complete(1, 1);
  ledger.end("a power cut");
  EXPECT_FALSE(first->failure());
  EXPECT_THAT(second->failure()->what(), HasSubstr("a power cut"));
  EXPECT_THAT(enter()->failure()->what(), HasSubstr("a power cut"));
}

TEST_F(LedgerTest, ARunningHostTaskOutlastsTheJob) {
  std::promise<void> started;
  const EventPtr task = enter(GateDuty{.task = [&](std::uint64_t) { started.set_value(); }});
  open(1);
  started.get_future().wait();
  ledger.end("a power cut");
  EXPECT_FALSE(task->ended());
  ledger.close_gate(1);
  EXPECT_TRUE(task->ended());
  ledger.wait_for_all();
}

TEST_F(LedgerTest, AReplyAboutAnUnknownNodeEndsTheJob) {
  const EventPtr event = enter();
  complete(2, UINT64_MAX);
  ledger.wait(*event);
  EXPECT_THAT(event->failure()->what(), HasSubstr("node 2"));
}

TEST_F(LedgerTest, TooMuchDataEndsTheJobAndStaysInsideTheCopy) {
  const EventPtr copy = download(0, large);
  send_chunk(1, large + 1);
  ledger.wait(*copy);
  EXPECT_THAT(copy->failure()->what(), HasSubstr("more data"));
  EXPECT_EQ(memory[large], 1);
}

}  // namespace
}  // namespace tandem::client
