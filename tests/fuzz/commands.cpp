// The executor's decoding of nodes and recorded graphs. Nothing is run. The input picks fields and their values, so
// that every message is well formed and only its meaning is wrong.
#include "daemon/devices/probe.hpp"
#include "daemon/executor/decode.hpp"
#include "daemon/executor/recorded/definition.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace tandem::test {
namespace {

using google::protobuf::FieldDescriptor;

constexpr std::array<scheduler::Range, 2> allocated = {{{64, 128}, {256, std::uint64_t{1} << 32}}};

std::uint64_t choose_number(FuzzedDataProvider& choices) {
  const auto small = choices.ConsumeIntegral<std::uint8_t>();
  return small < 240 ? small : choices.ConsumeIntegral<std::uint64_t>();
}

void fill(google::protobuf::Message& message, FuzzedDataProvider& choices, int depth = 0) {
  const auto& type = *message.GetDescriptor();
  const auto& access = *message.GetReflection();
  while (const int choice = depth < 24 ? choices.ConsumeIntegralInRange(0, type.field_count()) : 0) {
    const FieldDescriptor* field = type.field(choice - 1);
    const bool many = field->is_repeated();
    const auto put = [&](auto add, auto set, const auto& value) {
      (access.*(many ? add : set))(&message, field, value);
    };
    using Access = google::protobuf::Reflection;
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        fill(many ? *access.AddMessage(&message, field) : *access.MutableMessage(&message, field), choices, depth + 1);
        break;
      case FieldDescriptor::CPPTYPE_UINT64:
        put(&Access::AddUInt64, &Access::SetUInt64, choose_number(choices));
        break;
      case FieldDescriptor::CPPTYPE_UINT32:
        put(&Access::AddUInt32, &Access::SetUInt32, choose_number(choices));
        break;
      case FieldDescriptor::CPPTYPE_ENUM:
        put(&Access::AddEnumValue, &Access::SetEnumValue, choices.ConsumeIntegralInRange(-1, 6));
        break;
      case FieldDescriptor::CPPTYPE_BOOL:
        put(&Access::AddBool, &Access::SetBool, true);
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        put(&Access::AddString, &Access::SetString, std::string(choices.ConsumeIntegral<std::uint8_t>(), 'a'));
        break;
      default:
        break;
    }
  }
}

class SilentCompiler final : public daemon::Compiler {
  void request(kernels::CompileRequest /*request*/, std::function<void(kernels::CompileResponse)> /*done*/) override {}
};

daemon::ExecutorSetup on_the_cpu() {
  daemon::ExecutorSetup setup;
  *setup.mutable_job()->mutable_devices() = daemon::probe_devices({}).devices();
  return setup;
}

/// A job with kernels 0 to 3.
struct Job {
  Job() {
    v1::BuildProgram build;
    programs.build(build);
    for (v1::DefineKernel kernel; kernel.kernel() < 4; kernel.set_kernel(kernel.kernel() + 1)) {
      programs.define(kernel);
    }
  }

  SilentCompiler compiler;
  daemon::Monitor monitor{[] {}};
  wire::Lanes lanes = wire::Lanes::create();
  daemon::Replies replies{lanes.replies()};
  daemon::Programs programs{compiler, monitor, replies};
  daemon::Fleet fleet{on_the_cpu(), compiler, monitor};
};

void decode_node(v1::GraphNode& message, const Job& job) {
  scheduler::Allocations allocations;
  for (const scheduler::Range& range : allocated) {
    allocations.add({.range = range, .first_node = scheduler::NodeId{1}});
  }
  daemon::Node node;
  node.id = scheduler::NodeId{100};
  daemon::Ordering ordering;
  daemon::decode(message, {allocations, job.fleet, [&](std::uint64_t number) { return job.programs.find(number); }},
                 node, ordering);
  for (const scheduler::Use& use : node.footprint) {
    require(std::ranges::any_of(allocated, [&](const scheduler::Range& range) {
      return range.begin <= use.range.begin && use.range.begin <= use.range.end && use.range.end <= range.end;
    }));
  }
}

}  // namespace

void fuzz(std::string_view input) {
  static const Job& job = *new Job;
  FuzzedDataProvider choices = choices_from(input);
  if (choices.ConsumeBool()) {
    v1::GraphNode node;
    fill(node, choices);
    decode_node(node, job);
  } else {
    v1::DefineGraph graph;
    fill(graph, choices);
    const daemon::Definition definition(graph, job.programs);
  }
}

}  // namespace tandem::test
