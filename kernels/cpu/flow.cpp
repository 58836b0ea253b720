#include "kernels/cpu/flow.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

FlowNode* common_dominator(FlowNode* left, FlowNode* right) {
  while (left != right) {
    FlowNode*& later = left->order > right->order ? left : right;
    later = later->dominator;
  }
  return left;
}

FlowNode* common_post_dominator(FlowNode* left, FlowNode* right) {
  while (left != right && left != nullptr && right != nullptr) {
    FlowNode*& earlier = left->order < right->order ? left : right;
    earlier = earlier->post_dominator;
  }
  return left == right ? left : nullptr;
}

}  // namespace

Flow::Flow(Function& function) : function_(function), dominators_(function), loops_(dominators_) {
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    Loop* loop = loops_.getLoopFor(block);
    const auto order = static_cast<unsigned>(nodes_.size());
    if (loops_.isLoopHeader(block)) {
      of_loop_[loop] =
          &nodes_.emplace_back(FlowNode{.block = block, .loop = loop, .level = loop->getParentLoop(), .order = order});
    }
    of_block_[block] = &nodes_.emplace_back(FlowNode{.block = block, .level = loop, .order = order});
  }
  for (FlowNode& node : nodes_) {
    if (node.dominator != nullptr) {
      node.dominator->dominated.push_back(&node);
    }
    link(node);
  }
  for (FlowNode& node : reverse(nodes_)) {
    node.post_dominator = node.successors.empty() ? nullptr : node.successors.front();
    for (FlowNode* successor : node.successors) {
      node.post_dominator = common_post_dominator(node.post_dominator, successor);
    }
  }
}

FlowNode& Flow::entered_at(const BasicBlock* block) const {
  return loops_.isLoopHeader(block) ? of_loop(loops_.getLoopFor(block)) : of_block(block);
}

void Flow::link(FlowNode& node) {
  SmallVector<BasicBlock*, 2> targets;
  if (node.loop != nullptr) {
    node.loop->getUniqueExitBlocks(targets);
  } else {
    append_range(targets, successors(node.block));
  }
  for (BasicBlock* target : targets) {
    if (node.level != nullptr && (!node.level->contains(target) || target == node.level->getHeader())) {
      node.successors.push_back(nullptr);
      continue;
    }
    FlowNode& next = entered_at(target);
    node.successors.push_back(&next);
    next.dominator = next.dominator == nullptr ? &node : common_dominator(next.dominator, &node);
  }
}

}  // namespace tandem::kernels::cpu
