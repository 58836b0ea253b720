#include "client/cpp/core/detached/parcel.hpp"

#include <algorithm>

#include "client/cpp/core/job_terms.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/text.hpp"
#include "support/hash.hpp"
#include "wire/detached_limits.hpp"
#include "wire/limits.hpp"
#include "wire/names.hpp"

namespace tandem::client {
namespace {

void append(std::string& lane, const v1::Command& command, const char* what) {
  const std::size_t bytes = command.ByteSizeLong();
  if (bytes > wire::max_message_bytes) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{} of {} bytes exceeds the limit of {}", what, bytes,
           wire::max_message_bytes);
  }
  const auto length = static_cast<std::uint32_t>(bytes);
  lane.append(reinterpret_cast<const char*>(&length), sizeof length);
  command.AppendToString(&lane);
}

}  // namespace

Payload::Payload(std::string bytes) : Payload(std::make_shared<const std::string>(std::move(bytes))) {}

Payload::Payload(std::string_view bytes, std::shared_ptr<const void> keeper)
    : bytes_(bytes), keeper_(std::move(keeper)) {
  content_.set_sha256(support::sha256(bytes));
  content_.set_bytes(bytes.size());
}

Packer::Packer(const std::string& name, std::uint64_t address_base, std::uint64_t address_bytes) {
  parcel_.submission.set_name(as_utf8(name));
  parcel_.submission.set_priority(wanted_priority());
  parcel_.submission.set_address_base(address_base);
  parcel_.submission.set_address_bytes(address_bytes);
}

std::uint64_t Packer::add_program(const v1::ProgramSource& source) {
  v1::Command command;
  command.mutable_build_program()->set_program(++last_number_);
  *command.mutable_build_program()->mutable_source() = source;
  append(programs_, command, "a program");
  return last_number_;
}

std::uint64_t Packer::add_kernel(std::uint64_t program, const std::string& name) {
  v1::Command command;
  v1::DefineKernel& definition = *command.mutable_define_kernel();
  definition.set_kernel(++last_number_);
  definition.set_program(program);
  definition.set_name(as_utf8(name));
  append(programs_, command, "a kernel's name");
  return last_number_;
}

void Packer::allocate(std::uint64_t address, std::uint64_t bytes, v1::MemoryKind kind) {
  v1::Allocate& allocation = *parcel_.submission.add_allocations();
  allocation.mutable_range()->set_address(address);
  allocation.mutable_range()->set_bytes(bytes);
  allocation.set_kind(kind);
}

void Packer::add_input(std::uint64_t address, const Payload& payload) {
  v1::JobInput& input = *parcel_.submission.add_inputs();
  input.set_address(address);
  *input.mutable_content() = payload.content();
  parcel_.payloads.push_back(payload);
}

void Packer::add_input(std::uint64_t address, JobName job, const std::string& result) {
  keep_to(job.node);
  v1::JobInput& input = *parcel_.submission.add_inputs();
  input.set_address(address);
  input.mutable_result()->set_job(job.id);
  input.mutable_result()->set_name(as_utf8(result));
}

void Packer::add_graph(v1::Graph graph, std::uint64_t replays) {
  parcel_.submission.add_replays(replays);
  v1::Command command;
  command.mutable_define_graph()->set_graph(parcel_.submission.replays_size());
  *command.mutable_define_graph()->mutable_content() = std::move(graph);
  append(graphs_, command, "a graph");
}

void Packer::add_output(v1::JobOutput output) {
  const auto& earlier = parcel_.submission.outputs();
  if (!wire::is_name(output.name())) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "an output is called \"{}\", but {}", output.name(), wire::name_rule);
  }
  if (std::ranges::count(earlier, output.name(), &v1::JobOutput::name) > 0) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "two outputs are called {}", output.name());
  }
  if (std::cmp_equal(earlier.size(), wire::max_outputs)) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a job has at most {} outputs", wire::max_outputs);
  }
  *parcel_.submission.add_outputs() = std::move(output);
}

void Packer::keep_to(std::size_t node) {
  if (parcel_.node.value_or(node) != node) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a job runs on one node, but this one needs what two different ones have");
  }
  parcel_.node = node;
}

Parcel Packer::finish() {
  v1::Submission& submission = parcel_.submission;
  std::sort(submission.mutable_allocations()->begin(), submission.mutable_allocations()->end(),
            [](const auto& left, const auto& right) { return left.range().address() < right.range().address(); });
  *submission.mutable_programs() = parcel_.payloads.emplace_back(std::move(programs_)).content();
  *submission.mutable_graphs() = parcel_.payloads.emplace_back(std::move(graphs_)).content();
  if (submission.ByteSizeLong() + wire::max_key_bytes > wire::max_submission_bytes) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT,
           "the job's {} allocations and {} inputs take more than {} KiB to list; use fewer and larger ones",
           submission.allocations_size(), submission.inputs_size(), wire::max_submission_bytes >> 10);
  }
  return std::move(parcel_);
}

v1::GraphNode fill_node(std::uint64_t address, std::uint64_t bytes, const std::string& pattern) {
  v1::GraphNode node;
  node.mutable_fill()->mutable_range()->set_address(address);
  node.mutable_fill()->mutable_range()->set_bytes(bytes);
  node.mutable_fill()->set_pattern(pattern);
  return node;
}

}  // namespace tandem::client
