#pragma once

#include <span>

#include "daemon/executor/chaining/member.hpp"

namespace tandem::daemon {

/// A node with the first member's id, whose ChainWork, footprint and allocations are those of all the members. It
/// counts as a further user of those allocations.
Node make_chain_node(std::span<Member> members, const scheduler::Allocations& allocations);

}  // namespace tandem::daemon
