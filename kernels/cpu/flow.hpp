// A function's control flow as nested acyclic graphs: one for the function, and one for an iteration of each loop.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <deque>

namespace tandem::kernels::cpu {

/// A block, or a whole loop as the graph around it sees it. All links stay within one graph.
struct FlowNode {
  /// For a loop, its header.
  llvm::BasicBlock* block = nullptr;
  /// Set if the node stands for a whole loop.
  llvm::Loop* loop = nullptr;
  /// The loop whose graph this node is in; null for the function's.
  llvm::Loop* level = nullptr;
  /// Every edge goes from a lower to a higher number.
  unsigned order = 0;
  /// Where control can go next. Null stands for each way out of the graph: a return, the back edge or an exit.
  llvm::SmallVector<FlowNode*, 2> successors = {};
  FlowNode* dominator = nullptr;
  /// Where all paths from here meet again; null if they do not within the graph.
  FlowNode* post_dominator = nullptr;
  /// The nodes whose dominator this is, in order.
  llvm::SmallVector<FlowNode*, 2> dominated = {};
};

/// The function must be reducible, have no switch and no unreachable block, and be in loop-simplify and LCSSA form.
class Flow {
 public:
  explicit Flow(llvm::Function& function);

  [[nodiscard]] llvm::Function& function() const { return function_; }
  [[nodiscard]] llvm::LoopInfo& loops() { return loops_; }
  [[nodiscard]] const llvm::LoopInfo& loops() const { return loops_; }
  [[nodiscard]] llvm::DominatorTree& dominators() { return dominators_; }
  /// In order.
  [[nodiscard]] const std::deque<FlowNode>& nodes() const { return nodes_; }

  [[nodiscard]] FlowNode& of_block(const llvm::BasicBlock* block) const { return *of_block_.lookup(block); }
  [[nodiscard]] FlowNode& of_loop(const llvm::Loop* loop) const { return *of_loop_.lookup(loop); }
  /// The node that a forward edge to `block` enters: the loop, if the block is a header.
  [[nodiscard]] FlowNode& entered_at(const llvm::BasicBlock* block) const;

  /// The node's dominator, or for a header its loop; null at the function's entry.
  [[nodiscard]] const FlowNode* enclosing(const FlowNode& node) const {
    return node.dominator != nullptr ? node.dominator : of_loop_.lookup(node.level);
  }

 private:
  void link(FlowNode& node);

  llvm::Function& function_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::deque<FlowNode> nodes_;
  llvm::DenseMap<const llvm::BasicBlock*, FlowNode*> of_block_;
  llvm::DenseMap<const llvm::Loop*, FlowNode*> of_loop_;
};

}  // namespace tandem::kernels::cpu
