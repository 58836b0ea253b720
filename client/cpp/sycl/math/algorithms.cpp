#include <fmt/core.h>

#include <sycl/ext/tandem/algorithms.hpp>

#include "client/cpp/sycl/math/call.hpp"

namespace sycl::detail {
namespace {

/// The elements that a work-item scans at once.
constexpr std::int64_t scan_run = 16;

bool is_floating(Element type) { return type == Element::real32 || type == Element::real64; }

Macros macros_for(Element type, Combination how) {
  const auto limit = [&](bool greatest) {
    const std::string name = std::array{"INT", "UINT", "LONG", "ULONG"}[static_cast<size_t>(type) % 4];
    return "IDENTITY=" + (is_floating(type) ? (greatest ? "INFINITY" : "-INFINITY")
                          : greatest        ? name + "_MAX"
                          : name[0] == 'U'  ? "0"
                                            : name + "_MIN");
  };
  switch (how) {
    case Combination::plus:
      return {"OPERATOR=+", "IDENTITY=0"};
    case Combination::multiplies:
      return {"OPERATOR=*", "IDENTITY=1"};
    case Combination::minimum:
      return {"CHOOSE=<", limit(true)};
    case Combination::maximum:
      return {"CHOOSE=>", limit(false)};
    case Combination::bit_and:
      return {"OPERATOR=&", "IDENTITY=-1"};
    default:
      return {how == Combination::bit_or ? "OPERATOR=|" : "OPERATOR=^", "IDENTITY=0"};
  }
}

ArraySpan array(const LibraryCall& call, const char* name, Memory memory, std::int64_t element_bytes, size_t count) {
  call.require(count <= INT64_MAX, "the count is too large");
  return call.operand(name, memory, element_bytes, {{static_cast<std::int64_t>(count)}});
}

/// Folds each stretch, scans those sums in one group, and scans each stretch from its own.
void scan(LibraryCall& call, Element type, Combination how, const ArraySpan& input, const ArraySpan& output,
          const void* initial) {
  // On a CPU a work-item's run fills a vector, so it needs no others.
  const std::int64_t scanners = call.is_for_cpu() ? 1 : 128;
  const std::int64_t tile = scanners * scan_run;
  Macros macros = macros_for(type, how);
  macros.push_back(fmt::format("GROUP={}", Stretches::group));
  macros.push_back(fmt::format("SCANNERS={}", scanners));
  const client::Kernel& kernel = library_kernel(Source::fold, type, macros, "scan_stretches");
  const wire::Scalar start = initial != nullptr ? scalar_of(type, initial) : wire::Scalar{};
  const auto scan_stretches = [&](const ArraySpan& from, const ArraySpan& to, const ArraySpan& carries,
                                  std::int64_t length, bool exclusive) {
    const std::int64_t count = static_cast<std::int64_t>(from.bytes) / size_of(type);
    call.launch({kernel,
                 block_of(from.address(), to.address(), carries.address(), carries.bytes > 0, count,
                          divide_up(length, tile), exclusive, initial != nullptr, start[0], start[1]),
                 in_groups(divide_up(count, length), scanners)},
                {from, to.written()});
  };

  const std::int64_t count = static_cast<std::int64_t>(input.bytes) / size_of(type);
  if (constexpr std::int64_t most_in_one_group = 32768; count <= most_in_one_group) {
    return scan_stretches(input, output, {}, count, initial != nullptr);
  }
  const Stretches stretches(count, 2048);
  const ArraySpan sums = call.scratch(stretches.groups * size_of(type));
  call.launch({library_kernel(Source::fold, type, macros, "fold_stretches"),
               block_of(input.address(), 1, 0, 1, sums.address(), count, stretches.length / Stretches::group),
               in_groups(stretches.groups, Stretches::group)},
              {input});
  scan_stretches(sums, sums, {}, stretches.groups, true);
  scan_stretches(input, output, sums, stretches.length, initial != nullptr);
}

struct SortShape {
  std::int64_t group;
  std::int64_t digit_bits;
  /// The keys that a work-item ranks at once.
  std::int64_t run;
  std::int64_t least_stretch;
  std::int64_t most_groups;
};
constexpr SortShape cpu_sort{1, 8, 1, 16384, 512};
constexpr SortShape gpu_sort{256, 4, 8, 2048, 2048};

}  // namespace

event reduce(queue& owner, Element type, Combination how, Memory input, size_t count, Memory result, Events after) {
  LibraryCall call(owner, nullptr, "reduce", after);
  const ArraySpan values = array(call, "the input", input, size_of(type), count);
  fold(call, type, macros_for(type, how), static_cast<std::int64_t>(count), {values, values.address(), 1}, {{}, 0, 1},
       size_of(type), array(call, "the result", result, size_of(type), 1));
  return call.finish();
}

event scan(queue& owner, Element type, Combination how, Memory input, size_t count, Memory output, const void* initial,
           Events after) {
  LibraryCall call(owner, nullptr, initial != nullptr ? "exclusive_scan" : "inclusive_scan", after);
  const ArraySpan from = array(call, "the input", input, size_of(type), count);
  const ArraySpan to = array(call, "the output", output, size_of(type), count);
  call.require(from.first == to.first || !from.overlaps(to), "the output overlaps the input, but is not the same");
  if (count > 0) {
    scan(call, type, how, from, to, initial);
  }
  return call.finish();
}

event sort(queue& owner, Element type, bool descending, Memory keys, size_t count, Memory values, size_t value_bytes,
           Events after) {
  LibraryCall call(owner, nullptr, "sort", after);
  call.require(count <= UINT32_MAX, "there must be fewer than 2^32 keys");
  const std::int64_t key_bytes = size_of(type);
  std::array<ArraySpan, 2> key_arrays{array(call, "keys", keys, key_bytes, count)};
  std::array<ArraySpan, 2> value_arrays{
      array(call, "values", values, static_cast<std::int64_t>(value_bytes), value_bytes > 0 ? count : 0)};
  call.require(!key_arrays[0].overlaps(value_arrays[0]), "the keys and the values overlap");
  if (count < 2) {
    return call.finish();
  }

  const SortShape& shape = call.is_for_cpu() ? cpu_sort : gpu_sort;
  const auto length = static_cast<std::int64_t>(count);
  const std::int64_t stretch = divide_up(length, shape.least_stretch * shape.most_groups) * shape.least_stretch;
  const std::int64_t groups = divide_up(length, stretch);
  Macros macros{fmt::format("GROUP={}", shape.group), fmt::format("DIGITS={}", 1 << shape.digit_bits),
                fmt::format("RUN={}", shape.run)};
  key_arrays[1] = call.scratch(key_arrays[0].bytes);
  if (value_bytes > 0) {
    macros.emplace_back(value_bytes == 4 ? "VALUE=uint" : "VALUE=ulong");
    value_arrays[1] = call.scratch(value_arrays[0].bytes);
  }
  const ArraySpan places = call.scratch((groups << shape.digit_bits) * sizeof(std::uint32_t));
  const Element bits = key_bytes == 4 ? Element::uint32 : Element::uint64;
  const client::Kernel& count_digits = library_kernel(Source::sort, bits, macros, "count_digits");
  const client::Kernel& scatter_keys = library_kernel(Source::sort, bits, macros, "scatter_keys");

  const std::uint64_t reversal = descending ? UINT64_MAX : 0;
  const std::uint64_t sign = type == bits ? 0 : std::uint64_t{1} << (8 * key_bytes - 1);
  const std::uint64_t flip_if_signed = reversal ^ (is_floating(type) ? UINT64_MAX : sign);
  // There is an even number of passes, so the keys end where they began.
  for (std::int64_t shift = 0; shift < 8 * key_bytes; shift += shape.digit_bits) {
    const auto block = [&](auto... more) {
      return block_of(key_arrays[0].address(), places.address(), length, stretch, shift, flip_if_signed,
                      reversal ^ sign, more...);
    };
    call.launch({count_digits, block(), in_groups(groups, shape.group)}, {key_arrays[0]});
    constexpr std::uint32_t zero = 0;
    scan(call, Element::uint32, Combination::plus, places, places, &zero);
    call.launch({scatter_keys, block(key_arrays[1].address(), value_arrays[0].address(), value_arrays[1].address()),
                 in_groups(groups, shape.group)},
                {key_arrays[0], key_arrays[1].written(), value_arrays[0], value_arrays[1].written()});
    std::swap(key_arrays[0], key_arrays[1]);
    std::swap(value_arrays[0], value_arrays[1]);
  }
  return call.finish();
}

}  // namespace sycl::detail
