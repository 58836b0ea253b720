#include "wire/pump.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <list>
#include <thread>

#include "tests/wire/bytes.hpp"

namespace tandem::test {
namespace {

using namespace std::chrono_literals;

/// One call in memory. After a set number of messages it breaks, and loses those on their way.
class Link {
 public:
  template <typename Written, typename Read>
  class End final : public wire::Call<Written, Read> {
   public:
    End(Link& link, std::deque<Written>& outgoing, std::deque<Read>& incoming)
        : link_(link), outgoing_(outgoing), incoming_(incoming) {}

    bool write(const Written& message) override {
      const std::scoped_lock lock(link_.mutex_);
      outgoing_.insert(outgoing_.end(), link_.copies_, message);
      link_.broken_ = link_.broken_ || link_.lifetime_-- == 0;
      link_.changed_.notify_all();
      return !link_.broken_;
    }

    bool read(Read& message) override {
      std::unique_lock lock(link_.mutex_);
      link_.changed_.wait(lock, [&] { return !incoming_.empty() || (link_.broken_ && notices_break); });
      if (link_.broken_) {
        link_.changed_.wait(lock, [&] { return notices_break; });
        return false;
      }
      message = std::move(incoming_.front());
      incoming_.pop_front();
      return true;
    }

    void cancel() override {
      const std::scoped_lock lock(link_.mutex_);
      link_.broken_ = notices_break = true;
      link_.changed_.notify_all();
    }

    /// If not, it hangs like a server whose client's network has gone.
    bool notices_break = true;

   private:
    Link& link_;
    std::deque<Written>& outgoing_;
    std::deque<Read>& incoming_;
  };

  /// Each message arrives `copies` times.
  explicit Link(std::size_t lifetime = SIZE_MAX, std::size_t copies = 1) : lifetime_(lifetime), copies_(copies) {}

  End<v1::Segment, v1::Acknowledgement> sending{*this, segments_, acknowledgements_};
  End<v1::Acknowledgement, v1::Segment> receiving{*this, acknowledgements_, segments_};

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<v1::Segment> segments_;
  std::deque<v1::Acknowledgement> acknowledgements_;
  std::size_t lifetime_;
  std::size_t copies_;
  bool broken_ = false;
};

v1::Segment segment(std::uint64_t offset, const std::string& data) {
  v1::Segment message;
  message.set_offset(offset);
  message.set_data(data);
  return message;
}

v1::Acknowledgement acknowledgement(std::uint64_t received) {
  v1::Acknowledgement message;
  message.set_received(received);
  return message;
}

struct Lane {
  /// Runs the client's side of one call, and leaves the server's side running as its handler would.
  template <typename Client, typename ClientEnd, typename Server, typename ServerEnd, typename First>
  void call(Client& client, ClientEnd& client_end, Server& server, ServerEnd& server_end, First first, bool hangs) {
    server_end.notices_break = !hangs;
    handlers.emplace_back([&server, &server_end, first]() mutable {
      if (server_end.read(first)) {
        server.serve(server_end, first);
      }
      server_end.cancel();
    });
    client.call(client_end, {});
  }

  ~Lane() {
    for (Link& link : links) {
      link.sending.cancel();
      link.receiving.cancel();
    }
  }

  wire::Lanes near = wire::Lanes::create();
  wire::Lanes far = wire::Lanes::create();
  wire::Ring& source = near.commands();
  wire::Ring& sink = far.commands();
  wire::LaneSender sender{source};
  wire::LaneReceiver receiver{sink};
  std::list<Link> links;
  std::list<std::jthread> handlers;
};

TEST(Pump, NothingIsLostOrRepeatedAcrossRandomBreaks) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    std::mt19937_64 random(seed);
    const auto words = random_words(random, 600'000);
    Lane lane;
    std::atomic<bool> done = false;
    const std::jthread writing([&] { write_words(lane.source, seed, words); });
    const std::jthread calling([&] {
      while (!done) {
        Link& link = lane.links.emplace_back(pick(random, 0, 12), pick(random, 1, 2));
        const bool hangs = pick(random, 0, 1) == 1;
        if (seed % 2 == 0) {
          lane.call(lane.sender, link.sending, lane.receiver, link.receiving, v1::Segment(), hangs);
        } else {
          lane.call(lane.receiver, link.receiving, lane.sender, link.sending, v1::Acknowledgement(), hangs);
        }
      }
    });
    EXPECT_TRUE(read_words(lane.sink, seed + 100, words.size()) == words) << "seed " << seed;
    EXPECT_EQ(lane.sink.write_position(), words.size() * 8) << "seed " << seed;
    done = true;
    lane.sender.stop();
    lane.receiver.stop();
  }
}

TEST(Pump, TheReceiverKeepsOnlyWhatIsNew) {
  Lane lane;
  Link link;
  link.sending.write(segment(1, "bcd"));
  link.sending.write(segment(0, "ab"));
  link.sending.write(segment(4, "e"));
  link.sending.write(segment(6, "after a gap"));
  EXPECT_THROW(lane.receiver.serve(link.receiving, segment(0, "abc")), wire::LaneError);
  const auto kept = lane.sink.readable();
  EXPECT_EQ(std::string_view(reinterpret_cast<const char*>(kept.data()), kept.size()), "abcde");
}

TEST(Pump, AnOversizedSegmentIsRefused) {
  Lane lane;
  Link link;
  EXPECT_THROW(lane.receiver.serve(link.receiving, segment(0, std::string((1 << 20) + 1, 'x'))), wire::LaneError);
}

TEST(Pump, AcknowledgingWhatWasNotSentIsRefused) {
  Lane lane;
  lane.source.publish(10);
  Link at_first;
  EXPECT_THROW(lane.sender.serve(at_first.sending, acknowledgement(5)), wire::LaneError);
  Link later;
  later.receiving.write(acknowledgement(11));
  EXPECT_THROW(lane.sender.serve(later.sending, acknowledgement(0)), wire::LaneError);
  EXPECT_FALSE(lane.sender.attached());
}

TEST(Pump, UnacknowledgedBytesHoldTheWriterBack) {
  Lane lane;
  Link link;
  lane.source.publish(lane.source.capacity());
  const std::jthread serving([&] { lane.sender.serve(link.sending, acknowledgement(0)); });
  for (v1::Segment sent; sent.offset() + sent.data().size() < lane.source.capacity();) {
    link.receiving.read(sent);
  }
  EXPECT_TRUE(lane.source.writable(1, 0ns).empty());
  link.receiving.write(acknowledgement(100));
  EXPECT_EQ(lane.source.writable().size(), 100);
  lane.near.close();
}

TEST(Pump, ANewerCallReplacesOneThatWaitsForRoom) {
  Lane lane;
  lane.sink.publish(lane.sink.capacity());
  Link older;
  Link newer;
  v1::Acknowledgement answer;
  std::jthread serving([&] { lane.receiver.serve(older.receiving, segment(lane.sink.capacity(), "more")); });
  older.sending.read(answer);
  const std::jthread replacing([&] { lane.receiver.serve(newer.receiving, {}); });
  serving.join();
  EXPECT_TRUE(newer.sending.read(answer));
  EXPECT_EQ(answer.received(), lane.sink.capacity());
  EXPECT_TRUE(lane.receiver.attached());
  lane.receiver.stop();
}

}  // namespace
}  // namespace tandem::test
