#include "client/cpp/core/trace/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cpp/core/trace/wording.hpp"

namespace tandem::client {
namespace {

constexpr std::size_t most_tallied = 4;
constexpr std::size_t most_remembered_nodes = 16384;
/// For each allocation.
constexpr std::size_t most_remembered_writes = 128;

/// For each Folding, a hash that commands have in common if they may share a box.
std::array<std::size_t, 3> identify(const v1::NodeAdmitted& node) {
  return {node.node(), std::hash<std::string>()(node.work().SerializeAsString()),
          node.work().kernel_hash() + node.work().kind() + 1};
}

void count_in(Diagram::Box& box, const v1::WorkSummary& work, const v1::NodeEnded& ended, bool finished) {
  ++box.commands;
  box.unfinished += finished ? 0 : 1;
  box.sizes.add(size_of(work));
  for (const std::string& remark : ended.remarks()) {
    box.remarks.add(remark);
  }
  if (!ended.failure().empty() && box.failures++ == 0) {
    box.first_failure = ended.failure();
  }
  for (const v1::WorkSpan& span : ended.spans()) {
    (span.track() == v1::WorkSpan::TRACK_RUN ? box.run_times[span.device()] : box.link_time) += length_of(span);
  }
}

}  // namespace

void Diagram::Tally::add(const std::string& text) {
  if (const auto found = std::ranges::find(counts, text, [](const auto& each) -> auto& { return each.first; });
      found != counts.end()) {
    ++found->second;
  } else if (counts.size() < most_tallied) {
    counts.emplace_back(text, 1);
  } else {
    overflowed = true;
  }
}

Plan::Plan() {
  for (std::size_t folding = 0; folding < foldings; ++folding) {
    folded_[folding].emplace().diagram.folding = static_cast<Folding>(folding);
  }
}

void Plan::start(const v1::TraceStart& start) {
  for (std::optional<Folded>& folded : folded_) {
    if (folded) {
      folded->diagram.start = start;
    }
  }
}

void Plan::add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended, const Unfinished& unfinished) {
  add(node, ended, unfinished, true);
}

Diagram Plan::with_unfinished(const Unfinished& unfinished) const {
  Plan whole = *this;
  for (const auto& [id, node] : unfinished) {
    whole.add(node, {}, unfinished, false);
  }
  return std::move((*std::ranges::find_if(whole.folded_, &std::optional<Folded>::has_value))->diagram);
}

void Plan::add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended, const Unfinished& unfinished, bool finished) {
  if (node.work().kind() == v1::WORK_KIND_RELEASE) {
    for (const v1::MemoryUse& use : node.work().uses()) {
      memories_.erase(use.allocation());
    }
    return;
  }
  if (remembered_order_.size() == most_remembered_nodes) {
    remembered_.erase(remembered_order_.front());
    remembered_order_.pop_front();
  }
  remembered_order_.push_back(node.node());
  Remembered& own = remembered_[node.node()];
  own = {identify(node), {}, {ended.temporaries().begin(), ended.temporaries().end()}};

  const PerFolding chain = identities_of(ended.chain(), unfinished);
  const PerFolding fusion = identities_of(ended.fusion(), unfinished);
  for (std::size_t folding = 0; folding < foldings; ++folding) {
    own.boxes[folding] = box_for(folding, {own.identities[folding], chain[folding], fusion[folding]}, node);
    if (std::optional<Folded>& folded = folded_[folding]) {
      ++folded->diagram.commands;
      count_in(folded->diagram.boxes[own.boxes[folding]], node.work(), ended, finished);
    }
  }
  for (const v1::MemoryUse& use : node.work().uses()) {
    follow_data(use, ended.chain(), own.boxes);
  }
  for (const std::uint64_t earlier : node.follows()) {
    if (const auto found = remembered_.find(earlier); found != remembered_.end()) {
      connect(found->second.boxes, own.boxes, [](Diagram::Arrow&) {});
    }
  }
}

Plan::PerFolding Plan::identities_of(std::uint64_t node, const Unfinished& unfinished) const {
  if (const auto found = remembered_.find(node); found != remembered_.end()) {
    return found->second.identities;
  }
  const auto found = unfinished.find(node);
  return found != unfinished.end() ? identify(found->second) : PerFolding{};
}

/// Drops the diagram if it is full, unless it is the last, in which one more box takes all other commands.
std::size_t Plan::box_for(std::size_t folding, const std::array<std::size_t, 3>& key, const v1::NodeAdmitted& node) {
  std::optional<Folded>& folded = folded_[folding];
  if (!folded) {
    return 0;
  }
  if (const auto found = folded->boxes.find(key); found != folded->boxes.end()) {
    return found->second;
  }
  std::vector<Diagram::Box>& boxes = folded->diagram.boxes;
  if (boxes.size() < most_boxes) {
    folded->boxes[key] = boxes.size();
    boxes.push_back({node.work().kind(), name_of(node.work()), key[1], key[2], place_of(node)});
  } else if (folding + 1 < foldings) {
    folded.reset();
    return 0;
  } else if (boxes.size() == most_boxes) {
    boxes.push_back({.kind = v1::WORK_KIND_KERNEL, .name = "other commands", .first_place = place_of(node)});
  }
  return boxes.size() - 1;
}

void Plan::follow_data(const v1::MemoryUse& use, std::uint64_t chain, const PerFolding& boxes) {
  Memory& memory = memories_[use.allocation()];
  if (memory.label.empty()) {
    memory.label = fmt::format("m{} ({})", ++memories_seen_, bytes_in_words(use.allocation_bytes()));
  }
  const auto first_in_chain = remembered_.find(chain);
  const bool temporary = first_in_chain != remembered_.end() &&
                         std::ranges::count(first_in_chain->second.temporaries, use.allocation()) != 0;

  // The bytes whose writer is still sought. Only their ends are trimmed, which errs towards an arrow too many.
  std::uint64_t begin = use.read().begin();
  std::uint64_t end = use.read().end();
  for (auto write = memory.writes.rbegin(); write != memory.writes.rend() && begin < end; ++write) {
    if (write->begin < end && begin < write->end) {
      connect(write->boxes, boxes, [&](Diagram::Arrow& arrow) {
        (temporary && write->chain == chain ? arrow.temporary : arrow.kept).add(memory.label);
      });
      begin = write->begin <= begin ? write->end : begin;
      end = write->end >= end ? write->begin : end;
    }
  }

  if (const v1::MemoryUse::Extent& written = use.written(); written.begin() < written.end()) {
    std::erase_if(memory.writes,
                  [&](const Write& old) { return written.begin() <= old.begin && old.end <= written.end(); });
    if (memory.writes.size() == most_remembered_writes) {
      memory.writes.erase(memory.writes.begin());
    }
    memory.writes.push_back({written.begin(), written.end(), chain, boxes});
  }
}

template <typename Mark>
void Plan::connect(const PerFolding& from, const PerFolding& to, Mark mark) {
  for (std::size_t folding = 0; folding < foldings; ++folding) {
    if (folded_[folding]) {
      mark(folded_[folding]->diagram.arrows[{from[folding], to[folding]}]);
    }
  }
}

}  // namespace tandem::client
