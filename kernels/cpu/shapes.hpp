// How each value and each branch differs between the work-items that run together.
//
// Those work-items form a tile: lanes along one dimension and, optionally, rows along another.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <cstdint>
#include <optional>

#include "kernels/cpu/flow.hpp"

namespace tandem::kernels::cpu {

/// Holds for the active lanes, with arithmetic that wraps at the value's width.
struct Shape {
  enum class Kind : std::uint8_t {
    unknown,  ///< Only while the analysis runs.
    linear,   ///< Each lane is `stride` more than the one before; pointers count bytes.
    likely,   ///< Linear in most tiles, such as a clamped index away from the edges. See guess.hpp.
    varying,
  };

  Kind kind = Kind::unknown;
  std::int64_t stride = 0;
  /// Whether the rows of a tile may differ.
  bool by_row = false;

  [[nodiscard]] bool varying() const { return kind == Kind::varying; }
  [[nodiscard]] bool linear() const { return kind == Kind::linear; }
  [[nodiscard]] bool likely() const { return kind == Kind::likely; }
  [[nodiscard]] bool same_in_row() const { return linear() && stride == 0; }
  [[nodiscard]] bool uniform() const { return same_in_row() && !by_row; }
  bool operator==(const Shape&) const = default;
};

struct Axes {
  unsigned lanes = 0;
  /// If this is the lanes' axis too, there is only one lane.
  std::optional<unsigned> rows = {};
  /// If the tile is a sub-group, the width of its rows; otherwise 0. See in_step.hpp.
  unsigned sub_group_row = 0;
};

/// Values taken to be linear though they are only likely to be, and conditions taken to be the same in all rows.
using Assumptions = llvm::DenseSet<const llvm::Instruction*>;

class Shapes {
 public:
  /// For a tile of a body.
  Shapes(const Flow& flow, Axes axes, const Assumptions& assumptions = {});
  /// For a whole group: only `uniform` is then meaningful.
  static Shapes across_group(const Flow& flow);

  [[nodiscard]] Shape of(const llvm::Value* value) const;

  /// Whether only some of the lanes at the node's dominator may come to the node.
  [[nodiscard]] bool is_entered_by_some(const FlowNode& node) const { return entered_by_some_.contains(&node); }
  /// Whether lanes may come to the block along different edges or at different times, so that its phis are blends.
  [[nodiscard]] bool merges_lanes(const llvm::BasicBlock* block) const { return merging_.contains(block); }
  /// Whether lanes may leave the loop at different times or by different exits.
  [[nodiscard]] bool diverges(const llvm::Loop* loop) const { return divergent_loops_.contains(loop); }
  /// Whether the block may run for only some of the lanes that started.
  [[nodiscard]] bool is_masked(const llvm::BasicBlock* block) const;

 private:
  explicit Shapes(const Flow& flow) : flow_(&flow) {}
  void solve(const Assumptions& assumptions);
  [[nodiscard]] bool splits_lanes(const FlowNode& node) const;
  void spread_divergence(const FlowNode& branch);
  [[nodiscard]] Shape derive(const llvm::Instruction& instruction) const;

  const Flow* flow_;
  bool has_rows_ = false;
  unsigned sub_group_row_ = 0;
  llvm::DenseMap<const llvm::Value*, Shape> shapes_;
  llvm::DenseSet<const FlowNode*> splitting_;
  llvm::DenseSet<const FlowNode*> entered_by_some_;
  llvm::DenseSet<const llvm::BasicBlock*> merging_;
  llvm::DenseSet<const llvm::Loop*> divergent_loops_;
};

/// Whether the instruction must run once for each work-item even if all give it the same operands.
bool runs_per_work_item(const llvm::Instruction& instruction);

}  // namespace tandem::kernels::cpu
