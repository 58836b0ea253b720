#include "tests/executor/rig.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "support/error.hpp"
#include "support/message_socket.hpp"
#include "tests/harness/process.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds patience = 1min;

pid_t start_worker(const std::string& name, const support::Descriptor& socket, std::string argument = {}) {
  std::string program = test::built("libexec") / name;
  const std::array<char*, 3> arguments{program.data(), argument.empty() ? nullptr : argument.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), worker_socket);
  pid_t worker = 0;
  errno = posix_spawn(&worker, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  support::check_errno(-errno, "cannot start " + program);
  return worker;
}

void end_worker(pid_t& worker) {
  if (worker != 0) {
    kill(worker, SIGKILL);
    waitpid(std::exchange(worker, 0), nullptr, 0);
  }
}

ProbeResult probe(const ExecutorSetup& setup) {
  auto [ours, theirs] = support::socket_pair();
  pid_t prober = start_worker("tandem-executor", support::Descriptor(std::move(theirs)));
  ProbeResult result;
  support::send_message(ours.get(), setup);
  support::receive_message(ours.get(), result, wire::max_message_bytes);
  end_worker(prober);
  return result;
}

bool hung_up(const support::Descriptor& socket, std::chrono::milliseconds wait) {
  pollfd watched{socket.get(), POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(wait.count())) > 0;
}

DeviceOptions with_test_devices(std::uint32_t count) {
  DeviceOptions options;
  options.set_test_devices(count);
  return options;
}

void set_range(v1::Range& range, std::uint64_t address, std::uint64_t bytes) {
  range.set_address(address);
  range.set_bytes(bytes);
}

}  // namespace

Step Step::launch(std::uint64_t kernel, const std::vector<std::uint64_t>& arguments,
                  const std::vector<std::uint64_t>& global_size, const Words& group_size) {
  Step step;
  v1::Launch& launch = *step.node.mutable_kernel()->mutable_launch();
  launch.set_kernel(kernel);
  launch.set_arguments(bytes_of(arguments));
  launch.mutable_global_size()->Add(global_size.begin(), global_size.end());
  launch.mutable_group_size()->Add(group_size.begin(), group_size.end());
  return step;
}

Step Step::copy(std::uint64_t destination, std::uint64_t source, std::uint64_t bytes) {
  Step step;
  v1::Copy& copy = *step.node.mutable_copy();
  copy.mutable_destination()->set_address(destination);
  copy.mutable_source()->set_address(source);
  copy.set_row_bytes(bytes);
  return step;
}

Step Step::upload(std::uint64_t destination, const std::string& data) {
  Step step = upload(destination, data.size(), v1::UPLOAD_MODE_INLINE);
  step.node.mutable_copy()->set_data(data);
  return step;
}

Step Step::upload(std::uint64_t destination, std::uint64_t bytes, v1::UploadMode mode) {
  Step step = copy(destination, 0, bytes);
  step.node.mutable_copy()->set_upload_mode(mode);
  return step;
}

Step Step::fill(std::uint64_t address, std::uint64_t bytes, const std::string& pattern) {
  Step step;
  set_range(*step.node.mutable_fill()->mutable_range(), address, bytes);
  step.node.mutable_fill()->set_pattern(pattern);
  return step;
}

Step Step::release(std::uint64_t address) {
  Step step;
  step.node.mutable_release()->set_address(address);
  return step;
}

Step Step::gate() {
  Step step;
  step.node.mutable_gate();
  return step;
}

Step Step::marker() {
  Step step;
  step.node.mutable_marker();
  return step;
}

Step& Step::after(std::uint64_t earlier) {
  node.add_after(earlier);
  return *this;
}

Step& Step::behind(std::uint64_t earlier) {
  node.add_behind(earlier);
  return *this;
}

Step& Step::access(std::uint64_t address, std::uint64_t bytes, v1::AccessMode mode) {
  v1::Access& access = *node.add_accesses();
  set_range(*access.mutable_range(), address, bytes);
  access.set_mode(mode);
  return *this;
}

Step& Step::on(std::uint32_t device) {
  node.set_device(device);
  return *this;
}

Step& Step::timed() {
  node.set_timed(true);
  return *this;
}

Rig::Rig(std::uint32_t test_devices) : Rig(with_test_devices(test_devices)) {}

Rig::Rig(const DeviceOptions& options, const Grant& grant) {
  // One for the whole test program.
  static const test::TemporaryFolder cache;
  ExecutorSetup setup;
  *setup.mutable_options() = options;
  probed_ = probe(setup);
  JobSetup& job = *setup.mutable_job();
  *job.mutable_devices() = probed_.devices();
  job.set_address_base(address_base);
  job.set_address_bytes(address_bytes);
  *job.mutable_grant() = grant;
  job.mutable_grant()->set_memory_bytes(memory_limit);

  const support::Descriptor heap = support::sealed_memory("heap", address_bytes);
  const support::Descriptor status = support::sealed_memory("status", sizeof(StatusPage));
  heap_ = support::Mapping(nullptr, address_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, heap.get());
  status_ = support::Mapping(nullptr, sizeof(StatusPage), PROT_READ, MAP_SHARED, status.get());
  const auto [to_compiler, in_compiler] = support::socket_pair();
  auto [to_executor, in_executor] = support::socket_pair();
  compiler_ = start_worker("tandem-compiler", in_compiler, cache.path());
  executor_ = start_worker("tandem-executor", in_executor);
  control_ = std::move(to_executor);
  support::send_message(control_.get(), setup,
                        std::array{lanes_.descriptor(), heap.get(), status.get(), to_compiler.get()});
}

Rig::~Rig() {
  end_worker(executor_);
  end_worker(compiler_);
}

std::uint64_t Rig::peak_resident_bytes() const {
  std::ifstream status("/proc/" + std::to_string(executor_) + "/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  std::uint64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

void Rig::end_compiler() { end_worker(compiler_); }

void Rig::send(const v1::Command& command) { lanes_.commands().write_message(command); }

void Rig::send_grant(const Grant& grant) { support::send_message(control_.get(), grant); }

std::uint64_t Rig::allocate(std::uint64_t bytes, v1::MemoryKind kind) {
  allocate_at(next_address_, bytes, kind);
  return std::exchange(next_address_, next_address_ + (bytes / wire::page_bytes + 2) * wire::page_bytes);
}

void Rig::allocate_at(std::uint64_t address, std::uint64_t bytes, v1::MemoryKind kind) {
  v1::Command command;
  set_range(*command.mutable_allocate()->mutable_range(), address, bytes);
  command.mutable_allocate()->set_kind(kind);
  send(command);
}

std::uint32_t* Rig::shared(std::uint64_t address) {
  return reinterpret_cast<std::uint32_t*>(heap_.data() + (address - address_base));
}

std::uint64_t Rig::kernel(const std::string& source) {
  v1::Command command;
  command.mutable_build_program()->set_program(++kernels_);
  command.mutable_build_program()->mutable_source()->set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  command.mutable_build_program()->mutable_source()->set_content(source);
  send(command);
  command.mutable_define_kernel()->set_program(kernels_);
  command.mutable_define_kernel()->set_kernel(kernels_);
  command.mutable_define_kernel()->set_name("k");
  send(command);
  return kernels_;
}

std::uint64_t Rig::submit(const Step& step) {
  v1::Command command;
  *command.mutable_node() = step.node;
  command.mutable_node()->set_id(++nodes_);
  send(command);
  return nodes_;
}

std::uint64_t Rig::then(Step step) { return submit(nodes_ == 0 ? step : step.behind(nodes_)); }

void Rig::close_gate(std::uint64_t node, const std::string& failure) {
  v1::Command command;
  command.mutable_close_gate()->set_node(node);
  command.mutable_close_gate()->set_failure(failure);
  send(command);
}

void Rig::send_chunks(std::uint64_t node, std::string_view data, std::size_t chunk_bytes) {
  for (std::size_t sent = 0; sent < data.size(); sent += chunk_bytes) {
    const std::string_view chunk = data.substr(sent, chunk_bytes);
    const wire::ChunkHeader header{node, chunk.size()};
    lanes_.uploads().write(std::as_bytes(std::span(&header, 1)));
    lanes_.uploads().write(std::as_bytes(std::span(chunk)));
  }
}

void Rig::note(const v1::Reply& reply) {
  for (std::uint64_t node = reply.completed().first(); node != 0 && node <= reply.completed().last(); ++node) {
    EXPECT_TRUE(outcomes_.emplace(node, v1::Failed()).second) << "node " << node << " ended twice";
  }
  if (reply.has_failed()) {
    EXPECT_TRUE(outcomes_.emplace(reply.failed().node(), reply.failed()).second);
  } else if (reply.has_timing()) {
    EXPECT_FALSE(ended(reply.timing().node()));
    timings_[reply.timing().node()] = reply.timing();
  } else if (reply.has_opened()) {
    opened_.insert(reply.opened().node());
  } else if (reply.has_downloaded()) {
    downloads_[reply.downloaded().node()] = reply.downloaded().data();
  }
}

void Rig::await_progress() {
  for (auto waited = 0ms; waited < patience; waited += 1ms) {
    if (!lanes_.downloads().readable(1, 0ns).empty()) {
      wire::ChunkHeader header{};
      lanes_.downloads().read(std::as_writable_bytes(std::span(&header, 1)));
      std::string& data = downloads_[header.node];
      data.resize(data.size() + header.bytes);
      lanes_.downloads().read(std::as_writable_bytes(std::span(data).last(header.bytes)));
      return;
    }
    if (v1::Reply reply; !lanes_.replies().readable(1, 1ms).empty() && lanes_.replies().read_message(reply)) {
      return note(reply);
    }
    if (hung_up(control_, 0ms)) {
      throw std::runtime_error("the executor has ended: " + last_words());
    }
  }
  throw std::runtime_error("the executor is silent");
}

v1::Failed Rig::wait(std::uint64_t node, bool flush) {
  if (flush && !ended(node)) {
    v1::Command command;
    command.mutable_flush();
    send(command);
  }
  while (!ended(node)) {
    await_progress();
  }
  return outcomes_.at(node);
}

void Rig::wait_until_opened(std::uint64_t node) {
  while (!opened(node)) {
    await_progress();
  }
}

std::string Rig::data(std::uint64_t node, std::uint64_t bytes) {
  if (const v1::Failed failed = wait(node); failed.code() != v1::ERROR_CODE_UNSPECIFIED) {
    EXPECT_FALSE(downloads_.contains(node));
    return failed.message();
  }
  while (downloads_[node].size() < bytes) {
    await_progress();
  }
  return std::move(downloads_.extract(node).mapped());
}

std::string Rig::read(std::uint64_t address, std::uint64_t bytes) {
  return data(then(Step::copy(0, address, bytes)), bytes);
}

std::string Rig::last_words() { return hung_up(control_, patience) ? status().last_words.data() : "(still running)"; }

}  // namespace tandem::daemon
