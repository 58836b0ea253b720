#include "daemon/executor/fusion/fuser.hpp"

#include "daemon/devices/reach.hpp"
#include "daemon/executor/fusion/rules.hpp"

namespace tandem::daemon {
namespace {

using Portable = std::shared_ptr<const kernels::PortableKernel>;

constexpr std::size_t most_fusions = 512;
constexpr std::size_t most_plans = 256;
constexpr std::size_t longest_name = 160;

/// What fusing saves, and what that must have come to before compiling is worth while. All in nanoseconds.
struct Economy {
  double per_launch;
  double per_byte;
  double threshold;
};
constexpr Economy cached_economy{2e3, 1.0 / 50, 10e6};
/// The processors that compile have nothing else to do.
constexpr Economy streaming_economy{3e3, 1.0 / 2000, 1e6};

template <typename Value>
void append(std::string& key, const Value& value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own bytes are what is wanted.
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Replaces `count` elements from `first` on.
template <typename Element>
void splice(std::vector<Element>& elements, std::size_t first, std::size_t count, Element replacement) {
  elements[first] = std::move(replacement);
  elements.erase(elements.begin() + first + 1, elements.begin() + first + count);
}

template <typename Holder>
KernelLaunch fuse_calls(const Recipe& recipe, std::span<const Holder> from_first, Portable kernel) {
  std::vector<const KernelLaunch*> parts;
  for (const Holder& part : from_first.first(recipe.request.parts_size())) {
    parts.push_back(&part.call);
  }
  KernelLaunch call = fused_launch(recipe, parts);
  call.kernel = std::move(kernel);
  return call;
}

}  // namespace

struct Fuser::Fusion {
  enum class State : std::uint8_t { wanted, compiling, ready, refused };

  kernels::FuseRequest request;
  std::vector<Portable> parts;
  State state = State::wanted;
  /// The share of the threshold that it would have saved so far.
  double earned = 0;
  std::shared_ptr<Kernel> kernel = {};
  std::string refusal = {};
};

struct Fuser::Plan {
  /// Applies to the launches that the steps before it have left.
  struct Step {
    std::size_t first;
    Recipe recipe;
    std::shared_ptr<Fusion> fusion;
  };
  struct Awaited {
    std::shared_ptr<Fusion> fusion;
    double earning;
  };

  /// Held so that their addresses, which are in the plan's key, stay theirs.
  std::vector<Portable> kernels;
  std::vector<Step> steps;
  /// Further steps may be found once these are compiled.
  std::vector<Awaited> awaited;
  std::vector<std::string> refusals;

  [[nodiscard]] bool is_outdated() const {
    return std::ranges::any_of(awaited, [](const Awaited& each) { return each.fusion->state >= Fusion::State::ready; });
  }
};

/// Applies each rule from left to right. A fused kernel is analysed like any other, so it can be fused again.
class Fuser::Planner {
 public:
  Planner(Fuser& fuser, const Node& node, const ChainWork& chain, FusionStyle style)
      : fuser_(fuser), temporaries_(chain.temporaries), style_(style) {
    const std::vector<Mapping> mappings = node.host_mappings();
    for (const Launch& launch : chain.launches) {
      AnalysedLaunch& analysed = launches_.emplace_back(launch.call);
      analysed.call.mappings = mappings;
      analysed.patterns = patterns(analysed.call);
      plan_.kernels.push_back(launch.call.kernel);
    }
  }

  Plan make() && {
    apply(fuse_side_by_side, false);
    if (plan_.awaited.empty()) {
      apply(fuse_into_consumer, true);
    }
    return std::move(plan_);
  }

 private:
  void apply(std::optional<Recipe> (*rule)(const Remainder&, FusionStyle), bool again_on_result) {
    for (std::size_t first = 0; first < launches_.size();) {
      const std::span<const AnalysedLaunch> rest = std::span(launches_).subspan(first);
      std::optional<Recipe> recipe = rule({rest, temporaries_}, style_);
      const std::shared_ptr<Fusion> fusion = recipe ? find(*recipe, rest) : nullptr;
      const std::size_t count = fusion ? fusion->parts.size() : 1;
      if (!recipe || !fusion) {
        ++first;
      } else if (fusion->state == Fusion::State::refused) {
        plan_.refusals.push_back("not fused: " + fusion->refusal);
        ++first;
      } else if (fusion->state != Fusion::State::ready) {
        plan_.awaited.push_back({fusion, earning(rest.first(count))});
        first += count;
      } else {
        KernelLaunch call = fuse_calls(*recipe, rest, fusion->kernel->portable);
        std::vector<scheduler::Pattern> found = patterns(call);
        splice(launches_, first, count, {std::move(call), std::move(found)});
        plan_.steps.push_back({first, std::move(*recipe), fusion});
        first += again_on_result ? 0 : 1;
      }
    }
  }

  std::shared_ptr<Fusion> find(const Recipe& recipe, std::span<const AnalysedLaunch> rest) {
    std::vector<Portable> parts;
    std::string key = recipe.request.SerializeAsString();
    for (const AnalysedLaunch& part : rest.first(recipe.request.parts_size())) {
      append(key, parts.emplace_back(part.call.kernel).get());
    }
    std::shared_ptr<Fusion>& fusion = fuser_.fusions_[key];
    fusion = fusion ? fusion : std::make_shared<Fusion>(recipe.request, std::move(parts));
    return fusion;
  }

  [[nodiscard]] double earning(std::span<const AnalysedLaunch> parts) const {
    const Economy& economy = style_ == FusionStyle::cached ? cached_economy : streaming_economy;
    double saved = 0;
    for (const AnalysedLaunch& part : parts.first(parts.size() - 1)) {
      saved += economy.per_launch;
      for (const scheduler::Pattern& pattern : part.patterns) {
        saved += pattern.writes ? 2 * economy.per_byte * static_cast<double>(pattern.hull.size()) : 0;
      }
    }
    return saved / economy.threshold;
  }

  Fuser& fuser_;
  std::span<const scheduler::Range> temporaries_;
  FusionStyle style_;
  std::vector<AnalysedLaunch> launches_;
  Plan plan_;
};

Fuser::Fuser(Compiler& compiler, Monitor& monitor, scheduler::Allocations& allocations, bool eager)
    : compiler_(compiler), monitor_(monitor), allocations_(allocations), eager_(eager) {}

Fuser::~Fuser() = default;

void Fuser::fuse(Node& node, std::span<Device* const> devices) {
  auto* chain = std::get_if<ChainWork>(&node.work);
  if (chain == nullptr || chain->launches.size() < 2) {
    return;
  }
  const Plan& plan = plan_for(node, *chain, std::ranges::all_of(devices, &Device::own_memory));
  const auto remark = [&](std::string text) {
    if (node.story) {
      node.story->remarks.push_back(std::move(text));
    }
  };
  std::ranges::for_each(plan.refusals, remark);
  for (const auto& [fusion, earning] : plan.awaited) {
    fusion->earned += earning;
    if (fusion->state == Fusion::State::wanted && (eager_ || fusion->earned >= 1)) {
      compile(fusion);
    }
  }
  if (!plan.awaited.empty()) {
    return remark("not fused yet: that is compiled once the chain has run for long enough to gain");
  }
  if (plan.steps.empty()) {
    return;
  }

  std::vector<Launch> launches = chain->launches;
  std::vector<std::vector<scheduler::NodeId>> origins = chain->origins;
  for (const auto& [first, recipe, fusion] : plan.steps) {
    const std::size_t count = fusion->parts.size();
    std::vector<scheduler::NodeId> joined;
    for (const std::vector<scheduler::NodeId>& part : std::span(origins).subspan(first, count)) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    splice(origins, first, count, std::move(joined));
    splice(launches, first, count,
           {fusion->kernel, launches[first + recipe.host].has_group_size,
            fuse_calls(recipe, std::span<const Launch>(launches).subspan(first), fusion->kernel->portable)});
  }
  bool has_code = true;
  for (Launch& launch : launches) {
    if (!launch.kernel->program) {
      launch.call.mappings = node.host_mappings();
      for (Device* device : devices) {
        has_code = device->prepare(launch.call) && has_code;
      }
    }
  }
  if (!has_code) {
    return remark("not fused yet: its code is being compiled");
  }
  chain->launches = std::move(launches);
  chain->origins = std::move(origins);
  drop_unused_temporaries(node, *chain);
}

Fuser::Plan& Fuser::plan_for(const Node& node, const ChainWork& chain, bool on_accelerators) {
  std::string key(1, on_accelerators ? 'a' : 'c');
  append(key, chain.launches.size());
  for (const Launch& launch : chain.launches) {
    const KernelLaunch& call = launch.call;
    append(key, call.kernel.get());
    append(key, call.geometry);
    for (const kernels::PointerArgument& pointer : call.kernel->facts().pointers()) {
      append(key, argument(call, pointer.offset()));
    }
    for (const kernels::ScalarArgument& integer : call.kernel->facts().integers()) {
      append(key, argument(call, integer.offset(), integer.bytes()));
    }
  }
  for (const scheduler::Allocation* allocation : node.allocations) {
    append(key, allocation->range);
    append(key, std::ranges::count(chain.temporaries, allocation->range) > 0);
  }

  if (plans_.size() >= most_plans) {
    plans_.clear();
  }
  if (fusions_.size() >= most_fusions) {
    std::erase_if(fusions_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  std::unique_ptr<Plan>& plan = plans_[key];
  if (!plan || plan->is_outdated()) {
    plan = std::make_unique<Plan>(
        Planner(*this, node, chain, on_accelerators ? FusionStyle::streaming : FusionStyle::cached).make());
  }
  return *plan;
}

void Fuser::compile(const std::shared_ptr<Fusion>& fusion) {
  kernels::FuseRequest whole = fusion->request;
  for (int index = 0; index < whole.parts_size(); ++index) {
    const kernels::PortableKernel& part = *fusion->parts[index];
    whole.mutable_parts(index)->set_bitcode(part.bitcode());
    if (whole.name().size() + part.facts().display_name().size() <= longest_name || index == 0) {
      whole.mutable_name()->append(index == 0 ? "" : " + ").append(part.facts().display_name());
    } else if (!whole.name().ends_with(" + ...")) {
      whole.mutable_name()->append(" + ...");
    }
  }
  kernels::CompileRequest request;
  request.set_background(true);
  request.set_fuse(whole.SerializeAsString());
  fusion->state = Fusion::State::compiling;
  compiler_.request(std::move(request), [this, fusion](kernels::CompileResponse response) {
    monitor_.enter([&] {
      if (!response.has_kernel()) {
        fusion->state = Fusion::State::refused;
        fusion->refusal = response.failure();
        return;
      }
      fusion->kernel = make_own_kernel(std::move(*response.mutable_kernel()));
      fusion->state = Fusion::State::ready;
    });
  });
}

void Fuser::drop_unused_temporaries(Node& node, ChainWork& chain) {
  const std::size_t dropped = std::erase_if(chain.temporaries, [&](scheduler::Range temporary) {
    for (const Launch& launch : chain.launches) {
      for (const kernels::PointerArgument& pointer : launch.call.kernel->facts().pointers()) {
        if (const std::uint64_t address = argument(launch.call, pointer.offset());
            temporary.contains({address, address})) {
          return false;
        }
      }
    }
    std::erase_if(node.footprint, [&](const scheduler::Use& use) { return temporary.contains(use.range); });
    const auto allocation = std::ranges::find(node.allocations, temporary, &scheduler::Allocation::range);
    allocations_.stop_using(**allocation);
    node.allocations.erase(allocation);
    return true;
  });
  if (node.story && dropped > 0) {
    node.story->remarks.push_back(std::to_string(dropped) + " temporaries stay in registers");
  }
}

}  // namespace tandem::daemon
