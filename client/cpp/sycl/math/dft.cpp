// Committing a DFT descriptor, and computing with it.
#include <oneapi/math/dft.hpp>

#include "client/cpp/sycl/math/call.hpp"

namespace oneapi::math::detail {
namespace {

using namespace sycl::detail;
using Settings = Descriptor::Settings;

constexpr std::int64_t word_bytes = sizeof(std::uint32_t);

/// The array of one domain.
struct Side {
  Side(const Settings& settings, bool backward) {
    const Descriptor::Layout& layout = backward ? settings.backward : settings.forward;
    const auto number = static_cast<wire::Number>(settings.type);
    type = !backward ? settings.type : is_double(number) ? Element::complex64 : Element::complex32;
    offset = layout.strides[0];
    axes.push_back({settings.transforms, settings.transforms > 1 ? layout.distance : 0});
    for (size_t axis = 0; axis < settings.lengths.size(); ++axis) {
      axes.push_back({settings.lengths[axis], layout.strides[axis + 1]});
    }
    if (type != settings.type) {
      axes.back().count = axes.back().count / 2 + 1;
    }
  }

  /// Whether each axis steps over all those with smaller steps, so that no two elements coincide.
  [[nodiscard]] bool is_nested() const {
    std::vector<Axis> rising = axes;
    std::ranges::sort(rising, {}, &Axis::step);
    long double span = 1;
    return std::ranges::all_of(rising, [&](const Axis& axis) {
      const long double inner = std::exchange(span, span + static_cast<long double>(axis.count - 1) * axis.step);
      return axis.count == 1 || axis.step >= inner;
    });
  }

  /// Whether the two lie on the same bytes as far as `axis_count` axes go.
  [[nodiscard]] bool lies_like(const Side& other, size_t axis_count) const {
    const auto alike = [&](std::int64_t own, std::int64_t others) {
      return static_cast<long double>(own) * size_of(type) == static_cast<long double>(others) * size_of(other.type);
    };
    bool all = alike(offset, other.offset);
    for (size_t axis = 0; axis < axis_count; ++axis) {
      all = all && alike(axes[axis].step, other.axes[axis].step);
    }
    return all;
  }

  /// The rest needs an array that has been found to fit its memory.
  [[nodiscard]] wire::Words words(const ArraySpan& operand, bool reads, bool writes) const {
    std::int64_t elements = 1;
    std::int64_t span = 1;
    for (const Axis& axis : std::span(axes).subspan(1)) {
      elements *= axis.count;
      span += (axis.count - 1) * axis.step;
    }
    const std::int64_t each = size_of(type) / word_bytes;
    // What lies in the gaps must be kept.
    return {operand.address(), reads || elements != span ? span * each : 0, writes ? span * each : 0,
            (axes[0].count > 1 ? axes[0].step : span + span % 2) * each};
  }

  [[nodiscard]] std::array<std::int64_t, 3> byte_steps() const {
    std::array<std::int64_t, 3> steps{};
    for (size_t axis = 1; axis < axes.size(); ++axis) {
      steps[axis - 1] = (axes[axis].count > 1 ? axes[axis].step : 1) * size_of(type);
    }
    return steps;
  }

  Element type;
  std::int64_t offset;
  /// The batch comes first.
  std::vector<Axis> axes;
};

void scale(LibraryCall& call, const Side& side, const ArraySpan& data, double factor) {
  // With fewer than three dimensions, the missing ones have one point.
  std::array<Axis, 4> axes{side.axes[0], {1}, {1}, {1}};
  std::ranges::copy_backward(std::span(side.axes).subspan(1), axes.end());
  const auto [batch, planes, rows, row] = axes;
  const std::array in_single{static_cast<float>(factor), static_cast<float>(factor)};
  const std::array in_double{factor, factor};
  const wire::Scalar by = is_double(static_cast<wire::Number>(side.type)) ? scalar_of(side.type, &in_double)
                                                                          : scalar_of(side.type, &in_single);
  call.launch(
      {library_kernel(Source::elementwise, side.type, {row.step == 1 ? "DENSE=1" : "DENSE=0"}, "scale_transforms"),
       block_of(data.address(), row.step, rows.step, planes.step, planes.count, batch.step, by[0], by[1]),
       sycl::range<3>(batch.count * planes.count, rows.count, row.count)},
      {data});
}

}  // namespace

void Descriptor::commit(sycl::queue& queue) {
  const LibraryCall call(queue, "DFT", "commit", {});
  const Side forward(settings_, false);
  const Side backward(settings_, true);
  for (const Side* side : {&forward, &backward}) {
    if (std::ranges::min(side->axes, {}, &Axis::step).step < 0) {
      throw unimplemented("DFT", "commit", "strides and distances cannot be negative");
    }
    call.require(side->offset >= 0, "an offset is negative");
    call.require(side->is_nested(), "the strides and the distance do not keep the elements of the transforms apart");
  }
  if (settings_.placement == dft::config_value::INPLACE) {
    const bool is_real = forward.type != backward.type;
    call.require(forward.lies_like(backward, forward.axes.size() - (is_real ? 1 : 0)) &&
                     (!is_real || (forward.axes.back().step == 1 && backward.axes.back().step == 1)),
                 "in place, both domains must have their rows on the same bytes");
  }
  committed_ = Committed{queue, settings_};
}

sycl::event Descriptor::compute(bool backward, Memory input, std::optional<Memory> output, Events after) {
  const char* name = backward ? "compute_backward" : "compute_forward";
  if (!committed_) {
    throw uninitialized("DFT", name, "the descriptor has not been committed");
  }
  const Settings& settings = committed_->settings;
  LibraryCall call(committed_->queue, "DFT", name, after);
  call.require(output.has_value() == (settings.placement == dft::config_value::NOT_INPLACE),
               "the number of arrays does not suit the descriptor's placement");
  const Side from(settings, backward);
  const Side to(settings, !backward);
  ArraySpan source = call.operand("the input", input, size_of(from.type), from.axes, from.offset);
  const ArraySpan result =
      call.operand("the output", output.value_or(input), size_of(to.type), to.axes, to.offset).written();
  call.require(!output || !source.overlaps(result), "the input and the output overlap");

  const bool spoils_input = backward && from.type != to.type;
  if (spoils_input && output) {
    const ArraySpan copy = call.scratch(source.bytes);
    call.copy(copy.first, source);
    source = copy;
  }
  source.writes = spoils_input;
  wire::Fourier fourier{from.words(source, true, spoils_input),
                        to.words(result, false, true),
                        {},
                        backward,
                        static_cast<std::int64_t>(settings.lengths.size()),
                        {},
                        from.byte_steps(),
                        to.byte_steps()};
  std::ranges::copy(settings.lengths, fourier.lengths.begin());
  if (!output) {
    fourier.input.step = fourier.output.step = std::max(fourier.input.step, fourier.output.step);
  }
  call.launch({routine_kernel(settings.type, "dft", sizeof fourier), fourier, sycl::range<2>(settings.transforms, 1)},
              {source, result});
  if (const double factor = (backward ? settings.backward : settings.forward).scale; factor != 1) {
    scale(call, to, result, factor);
  }
  return call.finish();
}

}  // namespace oneapi::math::detail
