// The least that gRPC and TLS cost, with Tandem's messages and no runtime. Prints as the workers do.
//
//   bare_stream serve ADDRESS CERTIFICATE KEY
//   bare_stream round_trip|echo ADDRESS CERTIFICATE
#include <fmt/core.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstring>

#include "bench/workloads.hpp"
#include "support/allocator.hpp"
#include "support/files.hpp"
#include "tandem/v1/node.grpc.pb.h"

namespace {

namespace v1 = tandem::v1;
using tandem::support::read_file;

constexpr std::size_t echo_bytes = 256 * bench::mebi;
constexpr std::size_t segment_bytes = std::size_t{256} << 10;
constexpr std::size_t small_bytes = 256;

template <typename Stream>
void send(Stream& stream, const std::string& memory, std::size_t bytes) {
  v1::Segment segment;
  for (std::size_t offset = 0; offset < bytes; offset += segment_bytes) {
    segment.set_offset(offset);
    segment.mutable_data()->assign(&memory[offset], std::min(bytes, segment_bytes));
    stream.Write(segment);
  }
}

template <typename Stream>
bool receive(Stream& stream, std::string& memory, std::size_t bytes) {
  v1::Segment segment;
  for (; bytes > 0 && stream.Read(&segment); bytes -= segment.data().size()) {
    std::ranges::copy(segment.data(), &memory[segment.offset()]);
  }
  return bytes == 0;
}

v1::Acknowledgement number(std::size_t bytes) {
  v1::Acknowledgement message;
  message.set_received(bytes);
  return message;
}

/// Send takes one echo's bytes and answers. Receive sends as many bytes as it is asked for.
class Service : public v1::Node::Service {
  grpc::Status Send(grpc::ServerContext* /*context*/,
                    grpc::ServerReaderWriter<v1::Acknowledgement, v1::Segment>* stream) override {
    while (receive(*stream, memory_, echo_bytes)) {
      stream->Write(number(echo_bytes));
    }
    return grpc::Status::OK;
  }
  grpc::Status Receive(grpc::ServerContext* /*context*/,
                       grpc::ServerReaderWriter<v1::Segment, v1::Acknowledgement>* stream) override {
    for (v1::Acknowledgement wanted; stream->Read(&wanted);) {
      send(*stream, memory_, std::min(wanted.received(), echo_bytes));
    }
    return grpc::Status::OK;
  }

  std::string memory_ = std::string(echo_bytes, 0);
};

void serve(const std::string& address, const std::string& certificate, const std::string& key) {
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({key, certificate});
  Service service;
  grpc::ServerBuilder builder;
  const auto server =
      builder.AddListeningPort(address, grpc::SslServerCredentials(tls)).RegisterService(&service).BuildAndStart();
  server->Wait();
}

void measure(bool is_echo, const std::string& address, const std::string& certificate) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("bare");
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub =
      v1::Node::NewStub(grpc::CreateCustomChannel(address, grpc::SslCredentials({certificate, "", ""}), arguments));
  std::array<grpc::ClientContext, 2> contexts;
  std::ranges::for_each(contexts, [](grpc::ClientContext& context) { context.set_wait_for_ready(true); });
  const auto up = stub->Send(contexts.data());
  const auto down = stub->Receive(&contexts[1]);
  std::string memory(is_echo ? echo_bytes : small_bytes, 1);
  const auto run = [&] {
    if (v1::Acknowledgement stored; is_echo) {
      send(*up, memory, echo_bytes);
      up->Read(&stored);
    }
    if (!down->Write(number(memory.size())) || !receive(*down, memory, memory.size())) {
      throw std::runtime_error("the stream broke");
    }
  };
  std::vector<double> times(is_echo ? 5 : 8000);
  std::ranges::generate(times, [&] { return bench::milliseconds_of(run); });
  std::ranges::sort(times);
  fmt::print("{:.6g}\n", times[times.size() / 2]);
  std::fflush(stdout);
  // Shutting gRPC down takes seconds.
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  tandem::support::keep_freed_buffers();
  words.at(0) == "serve" ? serve(words.at(1), read_file(words.at(2)), read_file(words.at(3)))
                         : measure(words[0] == "echo", words.at(1), read_file(words.at(2)));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
