#include "kernels/cpu/generate.hpp"

#include <fmt/core.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/cpu/body.hpp"
#include "kernels/cpu/building.hpp"
#include "kernels/cpu/entry.hpp"
#include "kernels/cpu/flat_ids.hpp"
#include "kernels/cpu/masked_accesses.hpp"
#include "kernels/cpu/min_max.hpp"
#include "kernels/cpu/narrow.hpp"
#include "kernels/cpu/outputs.hpp"
#include "kernels/cpu/plan.hpp"
#include "kernels/cpu/prepare.hpp"
#include "kernels/cpu/private_arrays.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/tables.hpp"
#include "kernels/cpu/unroll.hpp"
#include "kernels/cpu/vectorise.hpp"
#include "kernels/cpu/wide_indices.hpp"
#include "kernels/cpu/wide_masks.hpp"
#include "kernels/emit.hpp"
#include "kernels/gpu/translation.hpp"
#include "kernels/portable/specialise.hpp"

namespace tandem::kernels {
namespace cpu {
namespace {

template <typename Sizes>
KnownExtent as_extent(const Sizes& sizes) {
  return sizes.empty() ? KnownExtent{} : KnownExtent{{sizes[0], sizes[1], sizes[2]}};
}

/// Work-items that wait at barriers each have a slot of their own, numbered along the lanes first.
std::array<std::uint64_t, 3> slot_steps_for(const Extent& group_size, unsigned lane_axis) {
  std::array<std::uint64_t, 3> steps{};
  std::uint64_t step = 1;
  for (unsigned turn = 0; turn < 3; ++turn) {
    const unsigned axis = (lane_axis + turn) % 3;
    steps[axis] = std::exchange(step, step * group_size[axis]);
  }
  return steps;
}

enum class Approach : std::uint8_t { lanes, own_vectors, oracle };

Plan make_plan(Approach approach, std::span<Flow* const> flows, const PlanningFacts& facts,
               const Processor& processor) {
  if (approach == Approach::oracle) {
    return {.regions = std::vector<RegionPlan>(flows.size(), {{}, "scalar: vectorising is switched off"})};
  }
  return approach == Approach::lanes ? plan_regions(flows, facts, processor)
                                     : plan_hand_vectorised(flows, facts, processor);
}

RegionCode generate_region(const Region& region, Flow& flow, Tile tile, const EntryParts& parts,
                           const Processor& processor) {
  if (tile.width() == 1) {
    return {region, {tile, region.function}, {}, std::nullopt};
  }
  if (tile.lanes == 1) {
    return {region,
            {tile, vectorise(flow, tile.as_rows(), processor)},
            build_interior_test(flow, tile.as_rows()),
            TileCode{{}, region.function}};
  }
  tile.aligned = parts.group_size.has_value();
  if (tile.axes.rows) {
    const std::uint64_t step = parts.slot_steps[*tile.axes.rows];
    tile.row_slots = step != 0 ? step : tile.width();
  }
  RegionCode code{region, {tile, vectorise(flow, tile, processor)}, build_interior_test(flow, tile), std::nullopt};
  const auto& group = parts.group_size;
  if (!group || !tile.assumptions.empty() || (*group)[tile.axes.lanes] % tile.width() != 0 ||
      (*group)[tile.axes.rows.value_or(0)] % tile.rows != 0) {
    const Tile single{.axes = {tile.axes.lanes}, .lanes = tile.lanes, .masked = true};
    code.rest = TileCode{single, vectorise(flow, single, processor)};
  }
  return code;
}

/// Nothing if some region's sub-groups cannot run in step after all.
std::optional<EntryParts> generate_regions(const Body& body, const Regions& regions, const SlotMemory& memory,
                                           const CodeRequest& request, const Processor& processor, Approach approach,
                                           std::optional<SubGroupBox> sub_group, std::string& report) {
  std::deque<Flow> flows;
  llvm::SmallVector<Flow*> flow_pointers;
  for (const Region& region : regions.list) {
    flow_pointers.push_back(&flows.emplace_back(*region.function));
  }
  const KnownExtent group_size = as_extent(request.specialisation().group_size());
  const PlanningFacts facts{group_size ? group_size : as_extent(request.specialisation().global_size()),
                            group_size.has_value(), memory.bytes_per_slot(), sub_group};
  const Plan plan = make_plan(approach, flow_pointers, facts, processor);
  for (auto [region, region_plan] : llvm::zip_equal(regions.list, plan.regions)) {
    if (region_plan.tile.lanes == 1 && !sub_group_calls(*region.function).empty()) {
      return std::nullopt;
    }
  }

  EntryParts parts{{}, group_size, {}, {body.local_variable_bytes, 1, memory.bytes_per_slot()}, regions.uniform_bytes};
  if (regions.list.size() > 1) {
    parts.slot_steps = slot_steps_for(*group_size, plan.lane_axis);
    parts.scratch.slot_count = llvm::alignTo((*group_size)[0] * (*group_size)[1] * (*group_size)[2], 16);
  } else {
    const Tile& tile = plan.regions.front().tile;
    parts.scratch.slot_count = tile.lanes * tile.vectors();
  }
  for (auto [index, region, region_plan] : llvm::enumerate(regions.list, plan.regions)) {
    parts.regions.push_back(generate_region(region, flows[index], region_plan.tile, parts, processor));
  }
  report = summarise(plan);
  return parts;
}

/// With `within_work_items`, LLVM vectorises the loops and straight code of each work-item, as for a single task.
void optimise_entry(llvm::Function& entry, const Processor& processor, bool within_work_items) {
  llvm::Module& module = *entry.getParent();
  // By default LLVM keeps to 256-bit vectors on some processors that have more.
  entry.addFnAttr("prefer-vector-width", std::to_string(processor.vector_bytes * 8));

  run_passes(
      module,
      "globaldce,function(sroa,simplifycfg,early-cse<memssa>,instcombine,jump-threading,correlated-propagation,"
      "simplifycfg,"
      "loop-mssa(licm),loop(indvars,loop-deletion),loop-unroll<O2;no-partial;no-runtime;no-upperbound;no-peeling>,"
      "early-cse<memssa>,instcombine,simplifycfg,loop-mssa(licm),dse,adce,simplifycfg)",
      processor.machine.get());
  if (within_work_items) {
    keep_outer_loops_rolled(entry);
    run_passes(module,
               "function(loop-vectorize,slp-vectorizer,loop-unroll<O2;runtime;no-peeling>,instcombine,simplifycfg,loop-"
               "mssa(licm))",
               processor.machine.get());
  }
  reveal_hidden(module);
  lower_min_max(entry, processor);
  if (!processor.has_mask_registers) {
    widen_masks(entry, processor.vector_bytes);
    run_passes(module, "function(adce)", nullptr);
  }
  roll_masked_accesses(entry, processor);
}

/// Sub-groups run in step if they are given a box, and are emulated otherwise. Only the first can fail.
std::optional<MachineCode> generate(llvm::Module& module, const CodeRequest& request, const Processor& processor,
                                    std::optional<SubGroupBox> sub_group) {
  const bool is_oracle = request.target().unvectorised();
  MachineCode code;

  llvm::Function& kernel = *module.getFunction(entry_name);
  fix_contraction(kernel, processor.has_fma);
  choose_halves(kernel, processor.converts_halves);
  specialise(kernel, request.specialisation());
  if (!sub_group) {
    emulate_sub_groups(kernel, request.specialisation());
  }
  if (request.target().translate_addresses()) {
    *code.mutable_translation() = translate_addresses(kernel);
  }
  module.setTargetTriple(processor.machine->getTargetTriple());
  module.setDataLayout(processor.machine->createDataLayout());
  // While local variables are still separate objects, LLVM can tell their accesses apart.
  simplify(kernel, processor);

  Approach approach = Approach::oracle;
  if (!is_oracle) {
    approach = !sub_group && is_vectorised_by_hand(kernel, processor) ? Approach::own_vectors : Approach::lanes;
  }
  const bool vectorising = approach == Approach::lanes;
  if (vectorising) {
    scalarise(kernel, processor);
    mark_outputs(kernel, request);
    align_tables(module);
  }

  const Body body = make_body(kernel, request.specialisation());
  run_passes(module, "function(instcombine)", processor.machine.get());
  if (vectorising) {
    narrow_integers(*body.function);
    split_flat_ids(*body.function);
  }
  SlotMemory memory;
  place_private_arrays(*body.function, memory, vectorising);
  normalise(module);
  if (vectorising) {
    widen_indices(*body.function);
    if (unroll_row_walks(*body.function)) {
      normalise(module);
    }
    // After widening, since the shared offset could overflow a narrow type where the variable itself does not.
    share_loop_offsets(*body.function);
  }
  keep_ragged_loops_rolled(*body.function);
  const Regions regions = split_at_barriers(*body.function, memory, !is_oracle);
  run_passes(module, "function(early-cse,adce)", processor.machine.get());
  normalise(module);

  const std::optional<EntryParts> parts =
      generate_regions(body, regions, memory, request, processor, approach, sub_group, *code.mutable_report());
  if (!parts) {
    return std::nullopt;
  }
  const bool all_scalar =
      std::ranges::all_of(parts->regions, [](const RegionCode& region) { return region.whole.tile.lanes == 1; });
  optimise_entry(*build_entry(*parts), processor, all_scalar && !is_oracle);

  code.set_binary(link_shared_object(emit_code(module, *processor.machine)));
  code.set_scratch_bytes(parts->scratch.bytes());
  const Tile& tile = parts->regions.front().whole.tile;
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    const unsigned rows = dimension == tile.axes.rows ? band_rows : 1;
    const unsigned items = dimension == tile.axes.lanes ? tile.width() : rows;
    code.add_tile(body.observes_groups ? 1 : items);
  }
  return code;
}

}  // namespace
}  // namespace cpu

MachineCode generate_cpu_code(llvm::Module& module, const CodeRequest& request) {
  using namespace cpu;
  const Processor processor = describe_processor(request.target());
  const llvm::Function& kernel = *module.getFunction(entry_name);
  const std::vector<SubGroupCall> calls = sub_group_calls(kernel);
  const unsigned width = calls.empty() ? max_sub_group_width : calls.front().width;
  const KnownExtent group_size = as_extent(request.specialisation().group_size());
  if (counts_on_waves(kernel) && group_size && !request.target().unvectorised()) {
    if (const std::optional<SubGroupBox> box = sub_group_box(width, *group_size)) {
      if (std::optional<MachineCode> code = generate(*llvm::CloneModule(module), request, processor, box)) {
        return *std::move(code);
      }
    }
  }
  return generate(module, request, processor, std::nullopt).value();
}

}  // namespace tandem::kernels
