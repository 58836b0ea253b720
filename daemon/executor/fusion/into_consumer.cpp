#include <bit>

#include "daemon/devices/reach.hpp"
#include "daemon/devices/variants.hpp"
#include "daemon/executor/fusion/rules.hpp"
#include "daemon/executor/fusion/slots.hpp"

namespace tandem::daemon {
namespace {

using kernels::FuseRequest;
using scheduler::Pattern;

/// Elements are numbered in 32 bits.
constexpr double most_work_items = 1U << 31;
/// What recomputing may come to for each of the producer's work-items, before it costs more than a pass over memory.
constexpr double most_loads = 12;
constexpr double most_instructions = 400;

/// An array of which each work-item of the producer uses one element.
struct Elements {
  std::uint64_t start;
  std::uint64_t bytes;
  /// From one row to the next, and from one plane to the next.
  std::array<std::uint64_t, 2> pitches;
};

std::optional<Elements> as_elements(const Pattern& pattern, const kernels::Geometry& geometry) {
  const Place place(pattern, geometry);
  const std::int64_t bytes = pattern.bytes;
  if (!place.exact || !std::has_single_bit(pattern.bytes) || place.begin % bytes != 0 || place.steps[0] != bytes ||
      place.steps[1] < 0 || place.steps[2] < place.steps[1] * (place.counts[2] > 1 ? 1 : 0) ||
      !place.has_owner_with(place) || place.steps[1] % bytes != 0 || place.steps[2] % bytes != 0) {
    return std::nullopt;
  }
  // An id that is always 0 gets a pitch that no element reaches.
  const auto pitch = [&](std::size_t dimension) {
    return place.counts[dimension] > 1 ? static_cast<std::uint64_t>(place.steps[dimension] / bytes)
                                       : std::uint64_t{1} << 31;
  };
  return Elements{static_cast<std::uint64_t>(place.begin), pattern.bytes, {pitch(1), pitch(2)}};
}

/// Whether two of the consumer's accesses always go to the same element of their arrays.
bool in_step(const Pattern& first, const Elements& first_array, const Pattern& second, const Elements& second_array) {
  const auto first_bytes = static_cast<std::int64_t>(first_array.bytes);
  const auto second_bytes = static_cast<std::int64_t>(second_array.bytes);
  const auto agree = [&](std::int64_t first_offset, std::int64_t second_offset) {
    return first_offset % first_bytes == 0 && second_offset % second_bytes == 0 &&
           first_offset / first_bytes == second_offset / second_bytes;
  };
  return second.start.least == second.start.greatest &&
         agree(first.start.least - static_cast<std::int64_t>(first_array.start),
               second.start.least - static_cast<std::int64_t>(second_array.start)) &&
         std::ranges::equal(first.strides, second.strides, [&](const auto& left, const auto& right) {
           return left.counter == right.counter && agree(left.bytes, right.bytes);
         });
}

class Pair {
 public:
  explicit Pair(const Remainder& remainder)
      : remainder_(remainder), producer_(remainder.launches[0]), consumer_(remainder.launches[1]) {}

  /// False unless the launches meet only in arrays of the producer's elements, and those are all that it writes.
  bool find_meetings() {
    for (const Pattern& own : producer_.patterns) {
      touches_.push_back({0, &own, Place(own, producer_.call.geometry)});
      if (own.writes && !own.hull.empty() && !array_of(own)) {
        return false;
      }
    }
    for (const Pattern& access : consumer_.patterns) {
      std::optional<Meeting> meeting;
      for (const Pattern& own : producer_.patterns) {
        if (!conflict(own, access)) {
          continue;
        }
        const std::optional<Elements> array = array_of(own);
        if (!array || access.bytes != array->bytes || (meeting && meeting->array.start != array->start)) {
          return false;
        }
        meeting = meeting.value_or(Meeting{&access, &own, *array});
        meeting->is_produced |= own.writes && covers_once(own) && own.hull.contains(access.hull) && !access.writes &&
                                argument(consumer_.call, access.pointer) == array->start;
      }
      if (meeting) {
        meetings_.push_back(*meeting);
        Place place(*meeting->own, producer_.call.geometry);
        // Where the producer skips the ends of rows, the consumer may not.
        place.counts[0] =
            covers_once(*meeting->own) || place.counts[1] * place.counts[2] == 1 ? place.counts[0] : UINT32_MAX;
        touches_.push_back({1, &access, place});
      }
    }
    std::ranges::sort(meetings_, {}, [](const Meeting& each) { return each.access->access; });
    return !meetings_.empty();
  }

  [[nodiscard]] std::optional<Recipe> once() const {
    const Meeting& driver = meetings_.front();
    const std::uint64_t elements = driver.access->hull.size() / driver.array.bytes;
    const bool runs_all = std::ranges::all_of(producer_.patterns, [&](const Pattern& own) {
      const std::optional<Elements> array = as_elements(own, producer_.call.geometry);
      return !own.writes || own.hull.empty() || (array && own.hull.end <= array->start + (elements * array->bytes));
    });
    if (!driver.is_produced || !covers_once(*driver.access) || driver.access->hull.begin != driver.array.start ||
        !runs_all || !std::ranges::all_of(meetings_, [&](const Meeting& each) {
          return in_step(*driver.access, driver.array, *each.access, each.array);
        })) {
      return std::nullopt;
    }
    std::optional<Recipe> recipe = begin_recipe(FuseRequest::MANNER_ONCE);
    if (recipe) {
      assign_slots(*recipe, touches_, remainder_);
      for (const Meeting& meeting : meetings_) {
        rewritten(*recipe->request.mutable_parts(1), *meeting.access)
            .set_element_bytes(&meeting == &driver ? driver.array.bytes : 0);
      }
    }
    return recipe;
  }

  [[nodiscard]] std::optional<Recipe> recompute() const {
    const double runs = static_cast<double>(meetings_.size()) * work_items(consumer_.call) / work_items(producer_.call);
    const auto loads = static_cast<double>(std::ranges::count_if(producer_.patterns, &Pattern::reads));
    const bool reads_own_output = std::ranges::any_of(producer_.patterns, [&](const Pattern& load) {
      return load.reads && std::ranges::any_of(producer_.patterns, [&](const Pattern& store) {
               return store.writes && conflict(load, store);
             });
    });
    if (consumer_.facts().has_loops() || producer_.facts().has_loops() || reads_own_output ||
        runs * loads > most_loads || runs * static_cast<double>(producer_.facts().instructions()) > most_instructions ||
        !std::ranges::all_of(meetings_, &Meeting::is_produced)) {
      return std::nullopt;
    }
    std::optional<Recipe> recipe = begin_recipe(FuseRequest::MANNER_RECOMPUTE);
    if (!recipe || !assign_slots(*recipe, touches_, remainder_)) {
      return std::nullopt;
    }
    for (const Meeting& meeting : meetings_) {
      rewritten(*recipe->request.mutable_parts(1), *meeting.access).set_element_bytes(meeting.array.bytes);
    }
    return recipe;
  }

 private:
  /// An access of the consumer to one of the producer's arrays.
  struct Meeting {
    const Pattern* access;
    const Pattern* own;
    Elements array;
    /// It loads, through a pointer to the array's start, an element that the producer is sure to store.
    bool is_produced = false;
  };

  /// Nothing unless its pitches are those of the other arrays.
  std::optional<Elements> array_of(const Pattern& own) {
    const std::optional<Elements> array = as_elements(own, producer_.call.geometry);
    if (!array || pitches_.value_or(array->pitches) != array->pitches) {
      return std::nullopt;
    }
    pitches_ = array->pitches;
    return array;
  }

  [[nodiscard]] std::optional<Recipe> begin_recipe(FuseRequest::Manner manner) const {
    const kernels::Geometry& geometry = producer_.call.geometry;
    const auto [width, height, depth] = geometry.global_size;
    const auto [row_pitch, plane_pitch] = meetings_.front().array.pitches;
    Recipe recipe{.request = {}, .host = 1, .producer_geometry = {width, height, depth, row_pitch, plane_pitch}};
    recipe.request.set_manner(manner);
    if (!add_parts(recipe, remainder_.launches.first(2))) {
      return std::nullopt;
    }
    recipe.request.mutable_parts(0)->set_own_dimensions(geometry.dimensions);
    return recipe;
  }

  const Remainder& remainder_;
  const AnalysedLaunch& producer_;
  const AnalysedLaunch& consumer_;
  std::optional<std::array<std::uint64_t, 2>> pitches_;
  std::vector<Meeting> meetings_;
  std::vector<Touch> touches_;
};

}  // namespace

std::optional<Recipe> fuse_into_consumer(const Remainder& remainder, FusionStyle style) {
  if (remainder.launches.size() < 2) {
    return std::nullopt;
  }
  const AnalysedLaunch& producer = remainder.launches[0];
  const bool suits_vectors = producer.call.geometry.dimensions == 1 && !producer.facts().has_loops() &&
                             !remainder.launches[1].facts().communicates();
  if (producer.facts().observes_groups() || producer.facts().communicates() ||
      producer.call.geometry.global_offset != kernels::Extent{} || work_items(producer.call) >= most_work_items ||
      (style == FusionStyle::cached && !suits_vectors)) {
    return std::nullopt;
  }
  Pair pair(remainder);
  if (!pair.find_meetings()) {
    return std::nullopt;
  }
  // A consumer with few work-items would leave the producer's work to few threads.
  const bool is_wide = work_items(remainder.launches[1].call) >= std::min(work_items(producer.call) / 256, 32768.0);
  std::optional<Recipe> recipe = is_wide ? pair.once() : std::nullopt;
  return recipe || style == FusionStyle::cached ? recipe : pair.recompute();
}

}  // namespace tandem::daemon
