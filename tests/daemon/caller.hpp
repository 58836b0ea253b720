#pragma once

#include <gmock/gmock.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "tandem/v1/node.grpc.pb.h"
#include "tests/harness/daemon.hpp"
#include "tests/harness/machine.hpp"

namespace tandem::test {

template <typename Response>
struct Answer {
  grpc::Status status;
  Response response;
};

/// Matches a grpc::Status by its code and a part of its message.
testing::Matcher<grpc::Status> is_status(grpc::StatusCode code, const std::string& text = "");

/// A valid request, with a secret that no earlier one had.
v1::OpenJobRequest job_request();

/// Calls the Node service directly, so that a test can send what the client core never would.
class Caller {
 public:
  explicit Caller(std::shared_ptr<grpc::Channel> channel, std::string credential = {});
  /// On the daemon's Unix socket.
  explicit Caller(const Daemon& daemon);
  /// Likewise as another user. Needs root, and a daemon that is open to all.
  Caller(const Daemon& daemon, uid_t user);
  explicit Caller(const v1::Profile& profile);

  Answer<v1::NodeInfo> describe(std::uint32_t revision = v1::REVISION_CURRENT);
  Answer<v1::OpenJobResponse> try_open(const v1::OpenJobRequest& request);
  /// Throws unless the job opens.
  v1::LaneKey open(const v1::OpenJobRequest& request = job_request());
  grpc::Status close(std::uint64_t job);
  std::vector<v1::JobInfo> jobs();
  Answer<v1::Profile> add_user(const std::string& name, const std::string& address);

  /// "serving", "not serving", or the call's error.
  std::string health(const std::string& service = "");

  /// A call of Send that has sent its key.
  struct Sending {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientReaderWriter<v1::Segment, v1::Acknowledgement>> stream;
    /// Whether the server has answered, and so carries the lane.
    bool attached = false;
  };
  /// One that has not even sent that.
  std::unique_ptr<Sending> start_silent_call();
  std::unique_ptr<Sending> start_sending(v1::LaneKey key, v1::Lane lane = v1::LANE_COMMANDS);
  /// How an attempt to attach a lane ends, if the client leaves at once.
  grpc::Status try_lane(const v1::LaneKey& key, v1::Lane lane = v1::LANE_COMMANDS);

  /// Sends one serialised message to any method, and takes one back.
  Answer<std::string> call(const std::string& method, const std::string& request);

 private:
  void prepare(grpc::ClientContext& context) const;
  template <typename Request, typename Response>
  Answer<Response> unary(grpc::Status (v1::Node::Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                         const Request& request);

  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::Node::Stub> stub_;
  std::string credential_;
};

/// For tests with several users, whom only a daemon that confines its workers serves.
class SharedNode : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_confine()) {
      GTEST_SKIP() << "this machine cannot confine workers";
    }
  }
};

/// A new remote user of a daemon with TLS.
v1::Profile new_profile(const Daemon& daemon, const std::string& name);

}  // namespace tandem::test

namespace grpc {

/// For GoogleTest's messages.
void PrintTo(const Status& status, std::ostream* out);

}  // namespace grpc
