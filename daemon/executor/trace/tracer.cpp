#include "daemon/executor/trace/tracer.hpp"

#include <fmt/core.h>

#include "support/clock.hpp"
#include "tandem/v1/trace.pb.h"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;

constexpr std::size_t longest_name = 200;
/// A node's other allocations are left out.
constexpr int most_uses = 64;

std::size_t hash_of(const std::string& bytes) { return std::hash<std::string>()(bytes); }

void widen(v1::MemoryUse::Extent& extent, std::uint64_t begin, std::uint64_t end) {
  extent.set_begin(extent.end() == 0 ? begin : std::min(extent.begin(), begin));
  extent.set_end(std::max(extent.end(), end));
}

v1::MemoryUse& add_use(v1::WorkSummary& summary, const Allocation& allocation) {
  v1::MemoryUse& use = *summary.add_uses();
  use.set_allocation(allocation.range.begin);
  use.set_allocation_bytes(allocation.range.size());
  return use;
}

void summarise_uses(const Node& node, v1::WorkSummary& summary) {
  for (const Allocation* allocation :
       std::span(node.allocations).first(std::min<std::size_t>(node.allocations.size(), most_uses))) {
    v1::MemoryUse& whole = add_use(summary, *allocation);
    const std::uint64_t base = allocation->range.begin;
    for (const scheduler::Use& use : node.footprint) {
      if (use.range.empty() || !allocation->range.contains(use.range)) {
        continue;
      }
      if (use.reads) {
        widen(*whole.mutable_read(), use.range.begin - base, use.range.end - base);
      }
      if (use.writes()) {
        widen(*whole.mutable_written(), use.range.begin - base, use.range.end - base);
      }
    }
  }
}

void summarise(const Node& node, v1::WorkSummary& summary) {
  const auto moves = [&](v1::WorkKind kind, std::uint64_t bytes) {
    summary.set_kind(kind);
    summary.set_bytes(bytes);
  };
  summarise_uses(node, summary);
  if (const auto* kernel = std::get_if<KernelWork>(&node.work)) {
    const kernels::Geometry& geometry = kernel->launch.call.geometry;
    summary.set_kind(v1::WORK_KIND_KERNEL);
    if (const Kernel* defined = kernel->launch.kernel.get()) {
      summary.set_kernel(defined->display_name.substr(0, longest_name));
      summary.set_kernel_hash(hash_of(defined->name));
    }
    summary.mutable_global_size()->Add(geometry.global_size.begin(),
                                       geometry.global_size.begin() + geometry.dimensions);
  } else if (const auto* copy = std::get_if<CopyWork>(&node.work)) {
    moves(v1::WORK_KIND_COPY, copy->source.bytes());
  } else if (const auto* upload = std::get_if<UploadWork>(&node.work)) {
    moves(v1::WORK_KIND_UPLOAD, upload->destination.bytes());
  } else if (const auto* download = std::get_if<DownloadWork>(&node.work)) {
    moves(v1::WORK_KIND_DOWNLOAD, download->source.bytes());
  } else if (const auto* fill = std::get_if<FillWork>(&node.work)) {
    moves(v1::WORK_KIND_FILL, fill->range.size());
  } else if (const auto* release = std::get_if<ReleaseWork>(&node.work)) {
    summary.set_kind(v1::WORK_KIND_RELEASE);
    add_use(summary, *release->allocation);
  } else if (std::holds_alternative<GateWork>(node.work)) {
    summary.set_kind(v1::WORK_KIND_GATE);
  } else if (std::holds_alternative<PeekWork>(node.work)) {
    summary.set_kind(v1::WORK_KIND_DECISION);
  } else if (node.replay == node.id) {
    summary.set_kind(v1::WORK_KIND_REPLAY);
  }
}

/// A node that ran alone and whole may have no span for that in its story, as the node itself holds the times.
std::vector<Story::Span> spans_of(const Node& node) {
  using Kind = Story::Span::Kind;
  std::vector<Story::Span> spans = node.story->spans;
  const bool follows_in_chain = node.story->chain != scheduler::no_node && node.story->chain != node.id;
  const bool never_ran = node.failure && node.started == 0;
  if (!follows_in_chain && !never_ran && std::ranges::count(spans, Kind::run, &Story::Span::kind) == 0) {
    const std::uint64_t ended = node.ended != 0 ? node.ended : support::monotonic_nanoseconds();
    spans.push_back({Kind::run, node.device, node.started != 0 ? node.started : ended, ended});
  }
  return spans;
}

v1::WorkSpan::Track track_of(Story::Span::Kind kind) {
  switch (kind) {
    case Story::Span::Kind::to_device:
      return v1::WorkSpan::TRACK_TO_DEVICE;
    case Story::Span::Kind::from_device:
      return v1::WorkSpan::TRACK_FROM_DEVICE;
    default:
      return v1::WorkSpan::TRACK_RUN;
  }
}

}  // namespace

Tracer::Tracer(const Fleet& fleet, CompilerClient& compiler, Monitor& monitor, Replies& replies)
    : fleet_(fleet), monitor_(monitor), replies_(replies) {
  v1::TraceRecord record;
  record.mutable_start()->set_time(support::monotonic_nanoseconds());
  for (std::uint32_t index = 0; index < fleet.client_indices(); ++index) {
    record.mutable_start()->add_devices(fleet.info(fleet.from_client_index(index)).name());
  }
  send(record);
  compiler.watch([this](const kernels::CompileRequest& request) { return watch(request); });
}

void Tracer::admitted(Node& node, std::span<const scheduler::NodeId> after, std::span<const scheduler::NodeId> behind) {
  node.story = std::make_unique<Story>();
  v1::TraceRecord record;
  v1::NodeAdmitted& admitted = *record.mutable_admitted();
  admitted.set_node(number(node.id));
  admitted.set_replay(node.replay != node.id ? number(node.replay) : 0);
  admitted.set_step(node.step);
  for (const auto earlier_nodes : {after, behind}) {
    for (const scheduler::NodeId earlier : earlier_nodes) {
      admitted.add_follows(number(earlier));
    }
  }
  summarise(node, *admitted.mutable_work());
  send(record);
}

void Tracer::bound(const Node& node) {
  if (node.story) {
    v1::TraceRecord record;
    record.mutable_admitted()->set_node(number(node.id));
    summarise(node, *record.mutable_admitted()->mutable_work());
    send(record);
  }
}

void Tracer::ended(const Node& node) {
  if (!node.story) {
    return;
  }
  v1::TraceRecord record;
  v1::NodeEnded& ended = *record.mutable_ended();
  ended.set_node(number(node.id));
  ended.set_chain(number(node.story->chain));
  ended.set_fusion(number(node.story->fusion));
  for (const std::string& remark : node.story->remarks) {
    ended.add_remarks(remark);
  }
  for (const Story::Span& span : spans_of(node)) {
    v1::WorkSpan& sent = *ended.add_spans();
    sent.set_track(track_of(span.kind));
    sent.set_device(fleet_.client_index(span.device));
    sent.set_started(span.started);
    sent.set_ended(span.ended);
    sent.set_part(span.part);
  }
  for (const scheduler::Range temporary : node.story->temporaries) {
    ended.add_temporaries(temporary.begin);
  }
  if (node.failure) {
    ended.set_failure(node.failure->message);
  }
  send(record);
}

// Runs outside the Monitor, as does what it returns.
std::function<void(const kernels::CompileResponse&)> Tracer::watch(const kernels::CompileRequest& request) {
  // Notes on speeds take the same way, but nothing is compiled for them.
  if (request.has_note()) {
    return [](const kernels::CompileResponse&) {};
  }
  return [this, started = support::monotonic_nanoseconds(), background = request.background(),
          builds = request.has_build(), generates = request.has_generate(),
          kernel = hash_of(request.generate().kernel_bitcode()),
          target = request.generate().target().architecture()](const kernels::CompileResponse& response) {
    v1::TraceRecord record;
    v1::Compilation& compilation = *record.mutable_compilation();
    compilation.set_started(started);
    compilation.set_ended(support::monotonic_nanoseconds());
    compilation.set_from_cache(response.from_cache());
    compilation.set_background(background);
    monitor_.enter([&] {
      if (builds) {
        compilation.set_name("build a program");
      } else if (generates) {
        compilation.set_name(
            fmt::format("compile {} for {}", kernel_names_[kernel], target.empty() ? "the CPU" : target));
      } else {
        const std::string name = response.kernel().facts().display_name().substr(0, longest_name);
        kernel_names_[hash_of(response.kernel().bitcode())] = name;
        compilation.set_name("analyse " + name);
      }
      send(record);
    });
  };
}

void Tracer::send(const v1::TraceRecord& record) {
  v1::Reply reply;
  record.SerializeToString(reply.mutable_trace_record());
  replies_.send(reply);
  replies_.flush();
}

}  // namespace tandem::daemon
