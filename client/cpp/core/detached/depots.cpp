#include "client/cpp/core/detached/depots.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <random>
#include <thread>

#include "client/cpp/core/refuse.hpp"

namespace tandem::client {
namespace {

/// A node that is down should not hold up the others for long.
constexpr std::chrono::seconds survey_patience{5};
constexpr double processors_per_gpu = 32;

/// What the node would have to do for its size, with one job more.
double burden(const v1::Load& load) {
  return static_cast<double>(load.jobs() + 1) / (std::max(load.processors(), 1U) + processors_per_gpu * load.gpus());
}

}  // namespace

Depots::Depots(const Server& server) {
  depots_.emplace_back(server);
  if (server.profile) {
    for (const v1::Profile& other : server.profile->other_nodes()) {
      depots_.emplace_back(Server{.profile = other, .reason = server.reason});
    }
  }
}

std::string Depots::spell(JobName job) const {
  return size() == 1 ? std::to_string(job.id) : fmt::format("{}@{}", job.id, depots_.at(job.node).server().address());
}

JobName Depots::parse(std::string_view text) const {
  JobName job;
  const std::string_view number = text.substr(0, text.find('@'));
  const auto parsed = std::from_chars(number.begin(), number.end(), job.id);
  if (parsed.ec != std::errc() || parsed.ptr != number.end() || number.starts_with('0')) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{} is not a job's number", text);
  }
  if (number.size() < text.size()) {
    const std::string_view address = text.substr(number.size() + 1);
    job.node = std::ranges::find(depots_, address, [](const Depot& depot) { return depot.server().address(); }) -
               depots_.begin();
    if (job.node == size()) {
      refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "job {} is on a node that the profile does not name", text);
    }
  }
  return job;
}

void Depots::survey() {
  if (!standings_.empty()) {
    return;
  }
  if (size() == 1) {
    standings_.push_back({depots_[0].load(Connection::usual_patience), {}});
    return;
  }
  standings_.resize(size());
  std::vector<std::jthread> askers;
  askers.reserve(size());
  for (std::size_t node = 0; node < size(); ++node) {
    askers.emplace_back([this, node] {
      try {
        standings_[node].load = depots_[node].load(survey_patience);
      } catch (const std::exception& error) {
        standings_[node].failure = error.what();
      }
    });
  }
}

std::size_t Depots::least_loaded() {
  survey();
  const auto best = std::ranges::min_element(standings_, {}, [](const Standing& node) {
    return std::tuple(!node.load, node.load && !node.load->trouble().empty(), node.load ? burden(*node.load) : 0);
  });
  if (!best->load) {
    std::string failures = "none of the profile's nodes answers:";
    for (const Standing& node : std::exchange(standings_, {})) {
      failures += "\n  " + node.failure;
    }
    throw Error(v1::ERROR_CODE_CONNECTION, failures);
  }
  return best - standings_.begin();
}

std::vector<std::optional<std::size_t>> Depots::find_keys(std::span<const Parcel> parcels) {
  std::vector<std::string> keys;
  std::map<std::string, std::size_t> places;
  for (const Parcel& parcel : parcels) {
    places.emplace(parcel.submission.key(), keys.size());
    keys.push_back(parcel.submission.key());
  }
  std::vector<std::optional<std::size_t>> nodes(parcels.size());
  for (std::size_t node = 0; node < size(); ++node) {
    if (!standings_[node].load) {
      refuse(v1::ERROR_CODE_CONNECTION, "cannot tell whether a job has this key already: {}", standings_[node].failure);
    }
    for (const v1::DetachedJob& job : depots_[node].find(keys)) {
      if (const auto place = places.find(job.key()); place != places.end()) {
        nodes[place->second] = node;
      }
    }
  }
  return nodes;
}

void Depots::submit(std::span<const Parcel> parcels, bool keys_may_be_old,
                    const std::function<void(std::size_t, JobName)>& taken) {
  survey();
  const auto earlier =
      keys_may_be_old && size() > 1 ? find_keys(parcels) : std::vector<std::optional<std::size_t>>(parcels.size());
  std::vector<std::vector<const Parcel*>> shares(size());
  for (std::size_t place = 0; place < parcels.size(); ++place) {
    const std::optional<std::size_t> bound = earlier[place] ? earlier[place] : parcels[place].node;
    const std::size_t node = bound ? *bound : least_loaded();
    shares[node].push_back(&parcels[place]);
    if (auto& load = standings_[node].load) {
      load->set_jobs(load->jobs() + 1);
    }
  }
  standings_.clear();
  for (std::size_t node = 0; node < size(); ++node) {
    auto next = shares[node].begin();
    depots_[node].submit(shares[node], [&](std::uint64_t id) { taken(*next++ - parcels.data(), {node, id}); });
  }
}

std::string random_key() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace tandem::client
