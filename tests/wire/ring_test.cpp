#include "wire/ring.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <future>
#include <thread>

#include "support/affinity.hpp"
#include "support/mapping.hpp"
#include "tandem/v1/commands.pb.h"
#include "tests/wire/bytes.hpp"
#include "wire/limits.hpp"

namespace tandem::test {
namespace {

using namespace std::chrono_literals;

/// The two ends of one ring, in separate mappings as two processes would have them.
class RingTest : public testing::Test {
 protected:
  wire::RingControl& control() { return *reinterpret_cast<wire::RingControl*>(controls_.data()); }

  void write_length(std::uint32_t length) { writer.write(std::as_bytes(std::span(&length, 1))); }

  wire::Lanes own = wire::Lanes::create();
  wire::Lanes other{support::Descriptor(dup(own.descriptor()))};
  wire::Ring& writer = own.commands();
  wire::Ring& reader = other.commands();

 private:
  support::Mapping controls_{nullptr, wire::page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, own.descriptor()};
};

TEST_F(RingTest, CapacitiesAreTheLanesWindows) {
  EXPECT_EQ(own.commands().capacity(), 1 << 20);
  EXPECT_EQ(own.replies().capacity(), 1 << 20);
  EXPECT_EQ(own.uploads().capacity(), 8 << 20);
  EXPECT_EQ(own.downloads().capacity(), 8 << 20);
}

TEST_F(RingTest, BytesArriveInOrderHoweverTheyAreCut) {
  std::mt19937_64 random(1);
  const auto words = random_words(random, 3'000'000);
  const std::jthread writing([&] { EXPECT_TRUE(write_words(writer, 2, words)); });
  EXPECT_TRUE(read_words(reader, 3, words.size()) == words);
  EXPECT_EQ(reader.read_position(), words.size() * 8);
}

TEST_F(RingTest, SpansAreContiguousAcrossTheEnd) {
  writer.publish(writer.capacity() - 2);
  reader.consume(writer.capacity() - 2);
  const auto space = writer.writable(writer.capacity());
  ASSERT_EQ(space.size(), writer.capacity());
  std::memcpy(space.data(), "across", 7);
  writer.publish(7);
  reader.consume(2);
  EXPECT_STREQ(reinterpret_cast<const char*>(reader.readable().data()), "ross");
}

TEST_F(RingTest, OnlyAnAwakeReaderWantsTheProcessorWhereItLastRan) {
  const std::vector<std::uint32_t> processors = support::processors_of();
  const auto wants = [&](std::uint32_t processor) {
    return std::async(std::launch::async,
                      [&] {
                        support::run_on({processor});
                        return writer.reader_wants_this_processor();
                      })
        .get();
  };
  EXPECT_FALSE(wants(processors.front()));

  writer.publish(1);
  std::jthread([&] {
    support::run_on({processors.front()});
    reader.consume(1);
  }).join();
  for (const std::uint32_t processor : processors) {
    EXPECT_EQ(wants(processor), processor == processors.front());
  }

  const std::jthread waiting([&] { reader.readable(); });
  while (control().published.sleeping == 0) {
    std::this_thread::yield();
  }
  EXPECT_FALSE(wants(processors.front()));
  writer.publish(1);
}

TEST_F(RingTest, MessagesOfAnySizeArriveWhole) {
  const std::vector<std::size_t> sizes{0, 1, 200, 524'270, 524'290, 1'048'576, 5'000'000, 3};
  const std::jthread writing([&] {
    for (const std::size_t size : sizes) {
      v1::Downloaded message;
      message.set_data(std::string(size, static_cast<char>(size)));
      EXPECT_TRUE(writer.write_message(message));
    }
  });
  for (const std::size_t size : sizes) {
    v1::Downloaded message;
    ASSERT_TRUE(reader.await_message());
    ASSERT_TRUE(reader.read_message(message));
    EXPECT_TRUE(message.data() == std::string(size, static_cast<char>(size))) << size;
  }
}

TEST_F(RingTest, APartOfAMessageIsNotYetAMessage) {
  write_length(2);
  writer.publish(1);
  EXPECT_FALSE(reader.await_message(0ns));
  writer.publish(1);
  EXPECT_TRUE(reader.await_message(0ns));
}

TEST_F(RingTest, NoWakeUpIsLost) {
  // The pauses straddle the moment at which a wait turns from spinning to sleeping.
  const std::jthread echo([&] {
    for (std::byte byte{}; reader.read({&byte, 1});) {
      other.replies().write({&byte, 1});
    }
  });
  for (int round = 0; round < 3000; ++round) {
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < 40us + round * 15ns) {
    }
    writer.publish(1);
    if (own.replies().readable(1, 9s).empty() || std::chrono::steady_clock::now() - start >= 9s) {
      ADD_FAILURE() << "round " << round;
      break;
    }
    own.replies().consume(1);
  }
  own.close();
}

TEST_F(RingTest, WaitsTimeOut) {
  EXPECT_TRUE(reader.readable(1, 1ms).empty());
  writer.publish(writer.capacity());
  EXPECT_TRUE(writer.writable(1, 1ms).empty());
}

TEST_F(RingTest, AnInterruptEndsOneWait) {
  auto waiting = std::async(std::launch::async, [&] { return reader.readable().empty(); });
  reader.interrupt_reader();
  EXPECT_TRUE(waiting.get());

  reader.interrupt_reader();
  const std::jthread late([&] {
    std::this_thread::sleep_for(5ms);
    writer.publish(1);
  });
  std::byte byte{};
  EXPECT_TRUE(reader.read({&byte, 1}));
}

TEST_F(RingTest, ClosingWakesBothSidesAndKeepsWhatWasPublished) {
  writer.publish(writer.capacity());
  auto writing = std::async(std::launch::async, [&] { return writer.writable().empty(); });
  auto reading = std::async(std::launch::async, [&] { return own.replies().readable().empty(); });
  std::this_thread::sleep_for(5ms);
  other.close();
  EXPECT_TRUE(writing.get());
  EXPECT_TRUE(reading.get());
  EXPECT_EQ(reader.readable().size(), reader.capacity());
}

TEST_F(RingTest, ImpossiblePositionsAreRefused) {
  control().published.position = reader.capacity() + 1;
  EXPECT_THROW(reader.readable(), std::runtime_error);
  control().consumed.position = 1;
  EXPECT_THROW(writer.writable(writer.capacity() + 1), std::runtime_error);
}

TEST_F(RingTest, BadMessagesAreRefused) {
  v1::Command command;
  write_length(4);
  write_length(0xFFFFFFFF);
  EXPECT_THROW(reader.read_message(command), std::runtime_error);
  write_length(wire::max_message_bytes + 1);
  EXPECT_THROW(reader.read_message(command), std::runtime_error);
}

TEST(Lanes, MemoryOfAnotherSizeIsRefused) {
  EXPECT_THROW(wire::Lanes(support::sealed_memory("short", wire::page_bytes)), std::runtime_error);
}

}  // namespace
}  // namespace tandem::test
