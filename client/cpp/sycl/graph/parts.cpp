// Cutting a graph where the client has to step in.
#include <algorithm>
#include <map>
#include <set>

#include "client/cpp/sycl/graph/step.hpp"

namespace sycl::detail {
namespace {

/// A marker that joins no more nodes than this is left out, and its followers follow those.
constexpr size_t most_inherited_edges = 8;

/// For each buffer, one need that covers all that is read, and one that covers all that is written.
std::vector<BufferNeed> merged(const std::vector<BufferNeed>& needs) {
  std::map<std::pair<const std::byte*, bool>, BufferNeed> hulls;
  for (const BufferNeed& need : needs) {
    const auto* start = static_cast<const std::byte*>(need.access.address) - need.bytes.begin;
    const bool writes = need.access.mode != v1::ACCESS_MODE_READ;
    BufferNeed& hull = hulls.try_emplace({start, writes}, need).first->second;
    hull.bytes = {std::min(hull.bytes.begin, need.bytes.begin), std::max(hull.bytes.end, need.bytes.end)};
    hull.access = {start + hull.bytes.begin, hull.bytes.size(),
                   writes ? v1::ACCESS_MODE_READ_WRITE : v1::ACCESS_MODE_READ};
  }
  std::vector<BufferNeed> result;
  result.reserve(hulls.size());
  for (const auto& [key, hull] : hulls) {
    result.push_back(hull);
  }
  return result;
}

/// Stage N has the client's actions that follow the server's graph N - 1, and then the server's graph N.
class Cutter {
 public:
  explicit Cutter(std::vector<Step> steps) : steps_(std::move(steps)), places_(steps_.size()) {}

  std::vector<Part> cut() {
    for (const Stage& stage : sort_into_stages()) {
      for (const size_t index : stage.on_client) {
        add_action(index);
      }
      if (!stage.on_server.empty() || parts_.empty()) {
        add_graph(stage.on_server);
      }
    }
    return std::move(parts_);
  }

  /// The part after which nothing needs the allocation, unless the client does.
  [[nodiscard]] std::optional<size_t> last_user(const void* address, bool is_temporary) const {
    if (downloaded_.contains(address)) {
      return std::nullopt;
    }
    const auto freed = freed_in_.find(address);
    return freed != freed_in_.end() ? freed->second : is_temporary ? last_graph_ : std::nullopt;
  }

 private:
  struct Stage {
    std::vector<size_t> on_client;
    std::vector<size_t> on_server;
  };
  struct Place {
    size_t stage = 0;
    size_t part = 0;
    /// The nodes that stand for it in its part's graph.
    std::vector<std::uint64_t> ids;
  };

  std::vector<Stage> sort_into_stages() {
    std::vector<Stage> stages(1);
    for (size_t index = 0; index < steps_.size(); ++index) {
      const bool on_server = steps_[index].on_server() != nullptr;
      size_t& stage = places_[index].stage;
      for (const size_t earlier : steps_[index].after) {
        stage = std::max(stage, places_[earlier].stage + (!on_server && steps_[earlier].on_server() ? 1 : 0));
      }
      stages.resize(std::max(stages.size(), stage + 1));
      (on_server ? stages[stage].on_server : stages[stage].on_client).push_back(index);
    }
    return stages;
  }

  void add_action(size_t index) {
    Step& step = steps_[index];
    auto& work = std::get<ClientAction>(step.work);
    if (const auto* copy = std::get_if<CommandGroup::CopyBox>(&work.action)) {
      if (const auto source = job().find_allocation(copy->source.first)) {
        downloaded_.insert(source->address);
      }
    }
    places_[index].part = parts_.size();
    Part& part = parts_.emplace_back(Part{std::move(work), {}, std::move(step.buffers), std::move(step.kept)});
    for (const size_t earlier : step.after) {
      part.after.push_back(places_[earlier].part);
    }
    sort_without_repeats(part.after);
  }

  void add_graph(const std::vector<size_t>& members) {
    const size_t number = parts_.size();
    Part& part = parts_.emplace_back();
    if (const auto previous = std::exchange(last_graph_, number)) {
      part.after.push_back(*previous);
    }
    for (const size_t index : members) {
      places_[index].part = number;
      add_node(part, index);
      if (steps_[index].frees != nullptr) {
        freed_in_[steps_[index].frees] = number;
      }
    }
    sort_without_repeats(part.after);
    part.buffers = merged(part.buffers);
  }

  void add_node(Part& part, size_t index) {
    Step& step = steps_[index];
    std::vector<std::uint64_t>& ids = places_[index].ids;
    for (const size_t earlier : step.after) {
      if (const Place& place = places_[earlier]; place.part == places_[index].part) {
        ids.insert(ids.end(), place.ids.begin(), place.ids.end());
      } else {
        part.after.push_back(place.part);
      }
    }
    sort_without_repeats(ids);
    part.buffers.insert(part.buffers.end(), step.buffers.begin(), step.buffers.end());
    if (step.on_server()->has_marker() && ids.size() <= most_inherited_edges) {
      return;
    }

    auto& graph = std::get<v1::Graph>(part.work);
    v1::GraphNode& node = *graph.add_nodes() = std::move(std::get<v1::GraphNode>(step.work));
    node.set_id(graph.nodes_size());
    node.mutable_after()->Add(ids.begin(), ids.end());
    ids.assign(1, node.id());
    if (node.has_kernel()) {
      for (const BufferNeed& need : step.buffers) {
        client::describe(*node.add_accesses(), need.access);
      }
    }
  }

  std::vector<Step> steps_;
  std::vector<Place> places_;
  std::vector<Part> parts_;
  std::optional<size_t> last_graph_;
  std::set<const void*> downloaded_;
  std::map<const void*, size_t> freed_in_;
};

}  // namespace

std::vector<Part> cut_into_parts(std::vector<Step> steps, const std::vector<GraphAllocation>& allocations) {
  Cutter cutter(std::move(steps));
  std::vector<Part> parts = cutter.cut();
  for (const auto& [memory, is_temporary] : allocations) {
    if (const auto part = cutter.last_user(memory->allocation.address, is_temporary)) {
      std::get<v1::Graph>(parts[*part].work)
          .add_temporaries(reinterpret_cast<std::uintptr_t>(memory->allocation.address));
    }
  }
  return parts;
}

}  // namespace sycl::detail
