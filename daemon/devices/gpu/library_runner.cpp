#include "daemon/devices/gpu/library_runner.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tandem::daemon::gpu {
namespace {

constexpr std::size_t most_kept = 32;

void check_library(int status, std::string_view action) {
  if (status != 0) {
    throw std::runtime_error(fmt::format("the GPU's library could not {} (error {})", action, status));
  }
}

/// One side of a transform as the libraries take it: in elements, and nested in a larger array.
struct Embedding {
  std::array<long long, 3> lengths{};
  long long stride = 1;
  long long distance = 1;
};

std::optional<Embedding> embed(const FourierCall& call, bool input) {
  const wire::Words& words = input ? call.input : call.output;
  const std::array<std::int64_t, 3>& steps = input ? call.input_steps : call.output_steps;
  const bool has_real_side = !is_complex(call.type);
  const bool is_real = has_real_side && input != (call.backward != 0);
  const std::int64_t complex_bytes = 2 * real_bytes(call.type);
  const std::int64_t element = is_real ? real_bytes(call.type) : complex_bytes;
  const std::int64_t distance = words.step * static_cast<std::int64_t>(sizeof(std::uint32_t));
  // Real data is read in pairs. Any transform of the batch may come to be the first of a box.
  if (words.address % complex_bytes != 0 || (call.batch > 1 && distance % complex_bytes != 0) ||
      std::ranges::min(std::span(steps).first(call.rank)) < 1) {
    return std::nullopt;
  }
  Embedding embedding{.stride = steps[call.rank - 1] / element};
  // Otherwise a real transform may overwrite its input.
  if (has_real_side && embedding.stride != 1) {
    return std::nullopt;
  }
  for (std::int64_t axis = 0; axis < call.rank; ++axis) {
    const bool is_halved = has_real_side && !is_real && axis == call.rank - 1;
    const std::int64_t length = is_halved ? call.lengths[axis] / 2 + 1 : call.lengths[axis];
    embedding.lengths[axis] = axis == 0 ? length : steps[axis - 1] / steps[axis];
    if (axis > 0 && (steps[axis - 1] % steps[axis] != 0 || embedding.lengths[axis] < length)) {
      return std::nullopt;
    }
  }
  embedding.distance = std::max<std::int64_t>(distance / element, 1);
  return embedding;
}

/// An index into FftTable::kinds.
std::size_t kind_of(const FourierCall& call) {
  return (is_double(call.type) ? 3 : 0) + (is_complex(call.type) ? 0 : call.backward == 0 ? 1 : 2);
}

void enqueue_product(const BlasTable& table, BlasHandle handle, const ProductCall& product) {
  const BlasCall call = *product.for_blas();
  const BlasTable::Routines& blas = table.routines[static_cast<std::size_t>(product.type)];
  const auto& [a, b, c] = std::tie(call.a, call.b, call.c);
  // The library may load them as aligned pairs.
  alignas(16) const wire::Scalar alpha = product.alpha;
  alignas(16) const wire::Scalar beta = product.beta;
  int status = 0;
  if (call.of_vector) {
    const bool is_plain = a.form == 'N';
    status = blas.gemv(handle, table.form(a.form), is_plain ? call.rows : call.depth, is_plain ? call.depth : call.rows,
                       &alpha, a.address, a.pitch, b.address, b.increment, &beta, c.address, c.increment);
  } else if (call.batch == 1) {
    status = blas.gemm(handle, table.form(a.form), table.form(b.form), call.rows, call.columns, call.depth, &alpha,
                       a.address, a.pitch, b.address, b.pitch, &beta, c.address, c.pitch);
  } else {
    status = blas.gemm_batch(handle, table.form(a.form), table.form(b.form), call.rows, call.columns, call.depth,
                             &alpha, a.address, a.pitch, a.batch_step, b.address, b.pitch, b.batch_step, &beta,
                             c.address, c.pitch, c.batch_step, call.batch);
  }
  check_library(status, "multiply matrices");
}

}  // namespace

bool has_library_for(const Routine& routine, const v1::Device& device) {
  if (const auto* product = std::get_if<ProductCall>(&routine)) {
    const bool is_aligned =
        (product->a.address | product->b.address | product->c.address) % number_bytes(product->type) == 0;
    return is_aligned && product->for_blas() && blas_table(device) != nullptr;
  }
  const auto* fourier = std::get_if<FourierCall>(&routine);
  // cuFFT refuses some shapes with an axis of one point.
  return fourier != nullptr && std::ranges::min(std::span(fourier->lengths).first(fourier->rank)) > 1 &&
         embed(*fourier, true) && embed(*fourier, false) && fft_table(device) != nullptr;
}

std::optional<Routine> LibraryRunner::accept(const KernelLaunch& launch) const {
  const std::optional<Routine> routine = routine_of(launch);
  return routine && has_library_for(*routine, info_) ? routine : std::nullopt;
}

void LibraryRunner::run(const Routine& routine, bool timed, Completion done) {
  if (const std::shared_ptr<Performer> performer = find(key_of(routine))) {
    return submit(performer, routine, timed, std::move(done));
  }
  maker_.post([this, routine, timed, done = std::move(done)] {
    std::shared_ptr<Performer> performer;
    try {
      performer = find_or_make(routine);
    } catch (const std::runtime_error& error) {
      // Nothing has run, so the node device can still go elsewhere.
      return done({v1::ERROR_CODE_UNSUPPORTED, error.what()});
    }
    submit(performer, routine, timed, done);
  });
}

void LibraryRunner::submit(const std::shared_ptr<Performer>& performer, const Routine& routine, bool timed,
                           Completion done) {
  const auto enqueue = [&](Batch& batch) {
    batch.held.push_back(performer);
    const std::lock_guard lock(calling_);
    (*performer)(batch, routine);
  };
  streams_.submit(timed ? Work::timed_compute : Work::compute, enqueue, std::move(done));
}

LibraryRunner::Key LibraryRunner::key_of(const Routine& routine) {
  const auto* call = std::get_if<FourierCall>(&routine);
  if (call == nullptr) {
    return {};
  }
  Key key{static_cast<long long>(kind_of(*call)), call->rank, call->batch, call->input.step, call->output.step};
  for (const auto& values : {call->lengths, call->input_steps, call->output_steps}) {
    key.insert(key.end(), values.begin(), values.end());
  }
  return key;
}

std::shared_ptr<LibraryRunner::Performer> LibraryRunner::find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = kept_.find(key);
  if (found == kept_.end()) {
    return nullptr;
  }
  found->second.last_use = ++uses_;
  return found->second.performer;
}

std::shared_ptr<LibraryRunner::Performer> LibraryRunner::find_or_make(const Routine& routine) {
  const Key key = key_of(routine);
  if (std::shared_ptr<Performer> performer = find(key)) {
    return performer;
  }
  std::ignore = context_.enter();
  auto performer = std::make_shared<Performer>(key.empty() ? make_blas() : make_fft(std::get<FourierCall>(routine)));
  // Destroying a plan may wait for the GPU, so it outlives the lock.
  decltype(kept_)::node_type evicted;
  const std::lock_guard lock(mutex_);
  if (kept_.size() == most_kept) {
    evicted = kept_.extract(std::ranges::min_element(kept_, {}, [](const auto& each) { return each.second.last_use; }));
  }
  kept_.emplace(key, Kept{performer, ++uses_});
  return performer;
}

/// A handle has a workspace, so each stream gets its own.
LibraryRunner::Performer LibraryRunner::make_blas() const {
  const BlasTable& table = *blas_table(info_);
  std::vector<std::shared_ptr<OpaqueBlas>> handles;
  while (handles.size() < streams_.count()) {
    BlasHandle handle = nullptr;
    check_library(table.create(&handle), "start");
    handles.emplace_back(handle, [&table, &context = context_](BlasHandle made) {
      std::ignore = context.enter();
      table.destroy(made);
    });
  }
  return [&table, handles = std::move(handles)](Batch& batch, const Routine& routine) {
    BlasHandle handle = handles[batch.stream_index].get();
    check_library(table.set_stream(handle, batch.stream), "use a stream");
    enqueue_product(table, handle, std::get<ProductCall>(routine));
  };
}

/// Each call has a work area of its own, so one plan serves all streams.
LibraryRunner::Performer LibraryRunner::make_fft(const FourierCall& call) const {
  const FftTable& table = *fft_table(info_);
  FftHandle plan = 0;
  check_library(table.create(&plan), "make a plan");
  const std::shared_ptr<void> owner(nullptr, [&table, &context = context_, plan](void*) {
    std::ignore = context.enter();
    table.destroy(plan);
  });
  Embedding input = *embed(call, true);
  Embedding output = *embed(call, false);
  std::array<long long, 3> lengths{call.lengths[0], call.lengths[1], call.lengths[2]};
  std::size_t work_bytes = 0;
  check_library(table.set_auto_allocation(plan, 0), "make a plan");
  check_library(table.make_plan(plan, static_cast<int>(call.rank), lengths.data(), input.lengths.data(), input.stride,
                                input.distance, output.lengths.data(), output.stride, output.distance,
                                FftTable::kinds[kind_of(call)], call.batch, &work_bytes),
                "plan this transform");
  return [&table, &memory = memory_, owner, plan, work_bytes](Batch& batch, const Routine& routine) {
    if (work_bytes > 0) {
      const DeviceAddress area = memory.take(work_bytes).address;
      batch.held.emplace_back(nullptr, [&memory, area](const void*) { memory.give_back(area); });
      check_library(table.set_work_area(plan, area), "use a work area");
    }
    const auto& work = std::get<FourierCall>(routine);
    check_library(table.set_stream(plan, batch.stream), "use a stream");
    check_library(table.execute[kind_of(work)](plan, work.input.address, work.output.address,
                                               work.backward != 0 ? FftTable::backward : FftTable::forward),
                  "transform");
  };
}

}  // namespace tandem::daemon::gpu
