// One pass for each axis, cut along another.
#include <algorithm>
#include <numeric>

#include "daemon/devices/libraries/host_fft.hpp"
#include "daemon/devices/libraries/steps.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t pieces_per_worker = 4;

/// Axis 0 is the batch.
std::vector<AxisTransform> passes_of(const FourierCall& call) {
  const auto axes = [&](std::int64_t of_batch, const std::array<std::int64_t, 3>& others) {
    std::vector<std::ptrdiff_t> all{of_batch};
    all.insert(all.end(), others.begin(), others.begin() + call.rank);
    return all;
  };
  constexpr std::int64_t word = sizeof(std::uint32_t);
  const std::vector<std::ptrdiff_t> lengths = axes(call.batch, call.lengths);
  const AxisTransform last_axis{is_double(call.type),
                                !is_complex(call.type),
                                call.backward != 0,
                                {lengths.begin(), lengths.end()},
                                static_cast<std::size_t>(call.rank),
                                call.input.address,
                                call.output.address,
                                axes(call.input.step * word, call.input_steps),
                                axes(call.output.step * word, call.output_steps)};

  // The other axes are transformed in place, in whichever array is complex.
  AxisTransform other = last_axis;
  other.is_real = false;
  other.shape.back() = last_axis.is_real ? other.shape.back() / 2 + 1 : other.shape.back();
  const bool in_input = last_axis.is_real && last_axis.backward;
  other.input = other.output = in_input ? last_axis.input : last_axis.output;
  other.input_steps = other.output_steps = in_input ? last_axis.input_steps : last_axis.output_steps;
  std::vector<AxisTransform> passes;
  for (other.axis = 1; other.axis < last_axis.axis; ++other.axis) {
    passes.push_back(other);
  }
  passes.insert(in_input ? passes.end() : passes.begin(), last_axis);
  return passes;
}

/// The slowest that is long enough, or else the longest.
std::size_t axis_to_cut(const AxisTransform& pass, std::size_t pieces) {
  std::size_t best = 0;
  for (std::size_t axis = 1; axis < pass.shape.size() && pass.shape[best] < pieces; ++axis) {
    best = axis != pass.axis && pass.shape[axis] > pass.shape[best] ? axis : best;
  }
  return best;
}

}  // namespace

Steps steps_for(const FourierCall& call, std::size_t workers) {
  const std::size_t wanted =
      worthwhile_pieces(operations_per_item(call) * static_cast<double>(call.batch), pieces_per_worker * workers);
  Steps steps;
  std::vector<std::size_t> after;
  for (const AxisTransform& pass : passes_of(call)) {
    const std::size_t axis = axis_to_cut(pass, wanted);
    const std::size_t pieces = std::min(wanted, pass.shape[axis]);
    std::vector<std::size_t> added;
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      AxisTransform part = pass;
      const std::uint64_t first = border(pass.shape[axis], piece, pieces);
      part.shape[axis] = border(pass.shape[axis], piece + 1, pieces) - first;
      part.input += first * pass.input_steps[axis];
      part.output += first * pass.output_steps[axis];
      added.push_back(steps.size());
      steps.push_back({[part = std::move(part)] { transform(part); }, after});
    }
    after = {steps.size()};
    steps.push_back({nullptr, std::move(added)});
  }
  return steps;
}

}  // namespace tandem::daemon
