#include "daemon/executor/recorded/ordering.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace tandem::daemon {
namespace {

using scheduler::Range;

/// Bounds the time spent on each temporary. One whose users lie further apart is given up at the end of its body.
constexpr std::uint32_t longest_search = 1024;

/// Whether the last of `users`, which are in order, follows all the others.
bool last_follows_all(const Body& body, const std::vector<std::uint32_t>& users) {
  const std::uint32_t first = users.front();
  if (users.back() - first > longest_search) {
    return false;
  }
  std::vector<bool> reached(users.back() - first + 1);
  reached.back() = true;
  for (std::uint32_t index = users.back(); index > first; --index) {
    for (const std::uint32_t earlier : body.steps[index].after) {
      if (reached[index - first] && earlier >= first) {
        reached[earlier - first] = true;
      }
    }
  }
  return std::ranges::all_of(users, [&](std::uint32_t user) { return reached[user - first]; });
}

bool reaches_anywhere(const Touches& touches) { return touches.reads_anywhere || touches.writes_anywhere; }

/// Whether `writer` may write what `user` may touch.
bool disturbs(const Touches& writer, const Touches& user) {
  if (writer.writes_anywhere) {
    return reaches_anywhere(user) || !user.allocations.empty();
  }
  return std::ranges::any_of(writer.allocations, [&](const auto& entry) {
    const auto& [address, hulls] = entry;
    const auto theirs = user.allocations.find(address);
    return !hulls.written.empty() && (reaches_anywhere(user) || (theirs != user.allocations.end() &&
                                                                 hulls.written.overlaps(theirs->second.used)));
  });
}

}  // namespace

void find_leaves(Body& body) {
  std::vector<bool> followed(body.steps.size());
  for (const Step& step : body.steps) {
    for (const std::uint32_t earlier : step.after) {
      followed[earlier] = true;
    }
  }
  for (std::uint32_t index = 0; index < followed.size(); ++index) {
    if (!followed[index]) {
      body.leaves.push_back(index);
    }
  }
}

void mark_last_uses(Body& body, std::span<const Range> temporaries) {
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> users;
  bool has_unknown_users = false;
  for (std::uint32_t index = 0; !temporaries.empty() && index < body.steps.size(); ++index) {
    for (const auto& [address, hulls] : body.steps[index].touches.allocations) {
      users[address].push_back(index);
    }
    has_unknown_users = has_unknown_users || reaches_anywhere(body.steps[index].touches);
  }

  Step last;
  for (const Range temporary : temporaries) {
    const std::vector<std::uint32_t>& known = users[temporary.begin];
    const bool has_last_user = !has_unknown_users && !known.empty() && last_follows_all(body, known);
    (has_last_user ? body.steps[known.back()] : last).node.last_use_of.push_back(temporary);
  }
  if (!last.node.last_use_of.empty()) {
    last.after = std::exchange(body.leaves, {static_cast<std::uint32_t>(body.steps.size())});
    body.steps.push_back(std::move(last));
  }
}

void order_frames(Body& body, std::span<const Range> slot) {
  std::unordered_set<std::uint64_t> own;
  for (const Range allocation : slot) {
    own.insert(allocation.begin);
  }
  std::vector<Touches> shared;
  for (const Step& step : body.steps) {
    std::erase_if(shared.emplace_back(step.touches).allocations,
                  [&](const auto& entry) { return own.contains(entry.first); });
  }

  for (std::size_t index = 0; index < body.steps.size(); ++index) {
    // Those that precede a step that is awaited already.
    std::vector<bool> implied(body.steps.size());
    for (std::uint32_t other = body.steps.size(); other-- > 0;) {
      if (!implied[other] && (disturbs(shared[index], shared[other]) || disturbs(shared[other], shared[index]))) {
        body.steps[index].behind_previous.push_back(other);
        implied[other] = true;
      }
      for (const std::uint32_t earlier : body.steps[other].after) {
        implied[earlier] = implied[earlier] || implied[other];
      }
    }
  }
}

}  // namespace tandem::daemon
