#include "client/cpp/sycl/math/call.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <oneapi/math/exceptions.hpp>

#include "client/cpp/sycl/graph/step.hpp"
#include "support/embed.hpp"

TANDEM_EMBED(tandem_numbers, TANDEM_MATH_FOLDER "/numbers.cl");
TANDEM_EMBED(tandem_routines, TANDEM_MATH_FOLDER "/routines.cl");
TANDEM_EMBED(tandem_elementwise, TANDEM_MATH_FOLDER "/elementwise.cl");
TANDEM_EMBED(tandem_fold, TANDEM_MATH_FOLDER "/fold.cl");
TANDEM_EMBED(tandem_sort, TANDEM_MATH_FOLDER "/sort.cl");

namespace sycl::detail {
namespace {

bool is_complex(Element type) { return type == Element::complex32 || type == Element::complex64; }

v1::ProgramSource program_of(Source source, Element type, Macros macros) {
  const std::string_view texts[] = {{tandem_routines_begin, tandem_routines_end},
                                    {tandem_elementwise_begin, tandem_elementwise_end},
                                    {tandem_fold_begin, tandem_fold_end},
                                    {tandem_sort_begin, tandem_sort_end}};
  v1::ProgramSource program;
  program.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  program.mutable_content()
      ->append(tandem_numbers_begin, tandem_numbers_end)
      .append(texts[static_cast<size_t>(source)]);
  program.add_options("-cl-std=CL3.0");
  macros.push_back("PART=" + part_name(type));
  macros.push_back(fmt::format("PART_BYTES={}", size_of(type) / (is_complex(type) ? 2 : 1)));
  macros.push_back(fmt::format("COMPLEX={:d}", is_complex(type)));
  for (const std::string& macro : macros) {
    program.add_options("-D" + macro);
  }
  return program;
}

client::Launch record(CommandGroup& commands, std::vector<std::byte>& block, const KernelCall& call) {
  block.assign(call.arguments.begin(), call.arguments.end());
  return commands.make_launch(call.kernel, block, call.shape);
}

}  // namespace

const client::Kernel& library_kernel(Source source, Element type, const Macros& macros, const std::string& name) {
  struct Built {
    std::shared_ptr<client::Program> program;
    std::map<std::string, std::shared_ptr<client::Kernel>> kernels;
  };
  static std::mutex mutex;
  // Never destroyed, like the job.
  static auto& programs = *new std::map<std::tuple<Source, Element, Macros>, Built, std::less<>>;
  const std::lock_guard lock(mutex);
  Built& built = programs[{source, type, macros}];
  std::shared_ptr<client::Kernel>& kernel = built.kernels[name];
  if (!kernel) {
    kernel = translate_errors([&] {
      built.program = built.program ? built.program : job().build(program_of(source, type, macros));
      return job().kernel(built.program, name);
    });
  }
  return *kernel;
}

const client::Kernel& routine_kernel(Element type, std::string_view name, size_t argument_bytes) {
  const std::string symbol =
      fmt::format("{}{}{}", wire::routine_prefix, wire::number_letters[static_cast<size_t>(type)], name);
  Macros macros{"ROUTINE=" + symbol};
  if (argument_bytes > 0) {
    macros.push_back(fmt::format("OTHER_WORDS={}", (argument_bytes - sizeof(wire::Declared)) / sizeof(std::int64_t)));
  }
  return library_kernel(Source::routines, type, macros, symbol);
}

std::int64_t size_of(Element type) { return std::array{4, 8, 8, 16, 4, 4, 8, 8}[static_cast<size_t>(type)]; }

std::string part_name(Element type) {
  return std::array{"float", "double", "float", "double", "int", "uint", "long", "ulong"}[static_cast<size_t>(type)];
}

wire::Scalar scalar_of(Element type, const void* value) {
  wire::Scalar scalar{};
  std::memcpy(scalar.data(), value, size_of(type));
  return scalar;
}

void LibraryCall::require(bool holds, std::string_view otherwise, std::int64_t position) const {
  if (holds) {
    return;
  }
  if (domain_ == nullptr) {
    throw exception(errc::invalid, fmt::format("{}: {}", name_, otherwise));
  }
  if (domain_ == std::string_view("LAPACK")) {
    throw ::oneapi::math::lapack::invalid_argument(name_, std::string(otherwise), -position);
  }
  throw ::oneapi::math::invalid_argument(domain_, name_, std::string(otherwise));
}

ArraySpan LibraryCall::operand(const char* name, Memory memory, std::int64_t element_bytes, std::span<const Axis> axes,
                               std::int64_t offset) const {
  if (std::ranges::count(axes, 0, &Axis::count) > 0) {
    return {};
  }
  // It holds every number of 64 bits exactly, and cannot overflow.
  long double elements = static_cast<long double>(offset) + 1;
  for (const Axis& axis : axes) {
    elements += static_cast<long double>(axis.count - 1) * std::fabs(static_cast<long double>(axis.step));
  }
  if (memory.storage == nullptr) {
    const std::optional<client::Allocation> allocation = job().find_allocation(memory.first);
    if (!allocation) {
      require(false, fmt::format("{} does not point into a USM allocation", name));
    }
    memory.bytes = static_cast<std::byte*>(allocation->address) + allocation->bytes - memory.first;
  }
  if (elements * element_bytes > memory.bytes) {
    require(false, fmt::format("{} needs {:.0f} elements, and its {} has {}", name, elements,
                               memory.storage != nullptr ? "buffer" : "allocation", memory.bytes / element_bytes));
  }
  memory.first += offset * element_bytes;
  memory.bytes = (static_cast<size_t>(elements) - offset) * element_bytes;
  return {memory};
}

ArraySpan LibraryCall::scratch(size_t bytes) {
  void* address = nullptr;
  try {
    address = job().allocate(bytes, v1::MEMORY_KIND_BUFFER);
  } catch (const client::Error& error) {
    if (domain_ != nullptr && error.code() == v1::ERROR_CODE_OUT_OF_MEMORY) {
      throw ::oneapi::math::device_bad_alloc(domain_, name_, error.what());
    }
    throw to_exception(error);
  }
  if (!scratch_) {
    scratch_ = std::make_shared<std::vector<std::shared_ptr<void>>>();
  }
  scratch_->push_back(std::make_shared<OwnedMemory>(client::Allocation{address, bytes, v1::MEMORY_KIND_BUFFER}, false));
  ArraySpan whole{address};
  whole.bytes = bytes;
  return whole;
}

bool LibraryCall::is_recorded() const {
  return owner_.ext_oneapi_get_state() == ext::oneapi::experimental::queue_state::recording ||
         std::ranges::any_of(after_, &event::is_recorded);
}

void LibraryCall::submit(std::initializer_list<ArraySpan> operands, const std::function<void(handler&)>& record) {
  last_ = owner_.submit([&](handler& group) {
    group.depends_on(last_ ? Events(*last_) : after_);
    for (const ArraySpan& operand : operands) {
      const range<1> bytes(operand.bytes);
      group.commands().require(BufferUse{operand.storage, operand.first, 1, bytes, bytes, operand.writes});
    }
    if (scratch_ && is_recorded()) {
      group.commands().kept_until_done = scratch_;
    }
    record(group);
  });
}

void LibraryCall::launch(const KernelCall& call, std::initializer_list<ArraySpan> operands) {
  submit(operands, [&](handler& group) {
    CommandGroup& commands = group.commands();
    commands.action = CommandGroup::RunKernel{record(commands, commands.bytes, call)};
  });
}

void LibraryCall::reduce(size_t partial_bytes, std::initializer_list<ArraySpan> operands,
                         const std::function<void(std::uint64_t, const Launches&)>& plan) {
  submit(operands, [&](handler& group) {
    CommandGroup& commands = group.commands();
    commands.partials = owner_.state()->take_partials(partial_bytes);
    commands.partial_ranges.emplace_back(static_cast<std::byte*>(commands.partials.address), partial_bytes);
    plan(reinterpret_cast<std::uintptr_t>(commands.partials.address),
         [&](const KernelCall& first, const KernelCall& combine) {
           commands.action = CommandGroup::RunKernel{record(commands, commands.bytes, first),
                                                     record(commands, commands.combine_bytes, combine)};
         });
  });
}

void LibraryCall::copy(void* destination, const ArraySpan& source) {
  submit({source}, [&](handler& group) { group.memcpy(destination, source.first, source.bytes); });
}

event LibraryCall::finish() {
  if (!last_) {
    submit({}, [](handler&) {});
  }
  return *last_;
}

Stretches::Stretches(std::int64_t count, std::int64_t grain) {
  const std::int64_t grains = divide_up(count, grain);
  const auto wanted = std::max<std::int64_t>(64, static_cast<std::int64_t>(8 * std::sqrt(grains)));
  length = std::max<std::int64_t>(divide_up(grains, wanted), 1) * grain;
  groups = divide_up(count, length);
}

void fold(LibraryCall& call, Element type, Macros macros, std::int64_t count, const Strided& x, const Strided& y,
          size_t sum_bytes, const ArraySpan& result) {
  macros.push_back(fmt::format("GROUP={}", Stretches::group));
  macros.push_back(fmt::format("DENSE={:d}", x.step == 1 && y.step == 1));
  const Stretches stretches(count);
  const client::Kernel& first = library_kernel(Source::fold, type, macros, "fold_stretches");
  const client::Kernel& combine = library_kernel(Source::fold, type, macros, "fold_partials");
  call.reduce(
      std::max<size_t>(stretches.groups, 1) * sum_bytes, {x.operand, y.operand, result.written()},
      [&](std::uint64_t partials, const LibraryCall::Launches& launches) {
        launches({first,
                  block_of(x.address, x.step, y.address, y.step, partials, count, stretches.length / Stretches::group),
                  in_groups(stretches.groups, Stretches::group)},
                 {combine, block_of(partials, stretches.groups, result.address()), in_groups(1, Stretches::group)});
      });
}

}  // namespace sycl::detail
