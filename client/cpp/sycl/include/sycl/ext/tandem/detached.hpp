// Detached jobs: a recorded graph that the server keeps and runs after the program has gone.
#pragma once

#include <complex>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

#define SYCL_EXT_TANDEM_DETACHED 1

namespace sycl {
namespace detail {

struct DetachedState;
struct SubmissionState;

/// NumPy's letter for the type, or 0 if it has none.
template <typename T>
inline constexpr char number_kind = std::is_same_v<T, bool>                                  ? 'b'
                                    : std::is_floating_point_v<T> || std::is_same_v<T, half> ? 'f'
                                    : std::is_integral_v<T> ? (std::is_signed_v<T> ? 'i' : 'u')
                                                            : 0;
template <>
inline constexpr char number_kind<std::complex<float>> = 'c';
template <>
inline constexpr char number_kind<std::complex<double>> = 'c';

}  // namespace detail

namespace ext::tandem {

enum class job_state { queued, running, succeeded, failed, cancelled };

struct job_status {
  job_state state;
  /// Why it waits, failed or was cancelled.
  std::string reason;
  size_t replays_done;
  size_t replays;
  size_t kernels_launched;
};

/// A job on the server that the environment selects. It needs no queue. Calls ask the server, and throw errc::runtime
/// if it refuses or cannot be reached. Destroying it leaves the job alone.
class detached_job {
 public:
  /// From what id() or `tandem submit` gave.
  explicit detached_job(const std::string& id);

  std::string id() const;
  job_status status() const;
  /// Throws, with the reason, unless the job succeeds.
  void wait() const;
  /// What its kernels have printed.
  std::string log() const;
  void cancel() const;
  /// Frees all that an ended job holds on the server's disk.
  void remove() const;

  /// Waits, and downloads a result. Throws errc::invalid if there is none of that name, or it is of another type.
  template <typename T>
  std::vector<T> result(const std::string& name) const {
    static_assert(is_device_copyable_v<T> && !std::is_same_v<T, bool>, "take a result of bool as unsigned char");
    std::vector<T> elements;
    fetch(name, sycl::detail::number_kind<T>, sizeof(T), [&](size_t count) -> void* {
      elements.resize(count);
      return elements.data();
    });
    return elements;
  }

 private:
  friend class job_submission;

  explicit detached_job(std::shared_ptr<sycl::detail::DetachedState> state) : state_(std::move(state)) {}
  void fetch(const std::string& name, char kind, size_t element_bytes,
             const std::function<void*(size_t count)>& make_room) const;

  std::shared_ptr<sycl::detail::DetachedState> state_;
};

/// Describes a job. The job gets a copy of all USM and buffers that its graph can reach, at the same addresses and as
/// they are at `submit`. It never changes the program's own.
class job_submission {
 public:
  /// Finalises the graph, which cannot hold host tasks or copies to and from the program's own memory.
  job_submission(const queue& target, const sycl::detail::ModifiableGraph& graph, const std::string& name);

  /// The job finds these elements at `destination`, in USM. They are read at `submit`, from ordinary memory or host or
  /// shared USM. A later input for the same place replaces this one.
  template <typename T>
  job_submission& input(T* destination, const T* source, size_t count) {
    return add_input(destination, source, count * sizeof(T));
  }
  /// Likewise with a result that stays on the node. The job waits for its producer, and fails if that does.
  job_submission& input(void* destination, const detached_job& producer, const std::string& result);
  template <typename T, int Dimensions, typename Allocator>
  job_submission& input(buffer<T, Dimensions, Allocator>& destination, const detached_job& producer,
                        const std::string& result) {
    return input(destination.address(), producer, result);
  }

  /// The elements at `source` at the job's end become a result. The shape has the slowest dimension first.
  template <typename T>
  job_submission& output(const std::string& name, const T* source, const std::vector<size_t>& shape) {
    return add_output(name, source, sycl::detail::number_kind<T>, sizeof(T), shape);
  }
  template <typename T>
  job_submission& output(const std::string& name, const T* source, size_t count) {
    return output(name, source, std::vector<size_t>{count});
  }
  template <typename T, int Dimensions, typename Allocator>
  job_submission& output(const std::string& name, const buffer<T, Dimensions, Allocator>& source) {
    std::vector<size_t> shape(Dimensions);
    for (int dimension = 0; dimension < Dimensions; ++dimension) {
      shape[dimension] = source.get_range()[dimension];
    }
    return output(name, source.address(), shape);
  }

  /// How often the graph is replayed; once by default.
  job_submission& repeat(size_t replays);
  /// While the user has a job with this key, `submit` returns that job if it is the same, and throws otherwise.
  job_submission& key(const std::string& key);

  /// Waits for the queue, uploads what the server lacks, and returns once the job is on its disk. Each call makes a
  /// job.
  detached_job submit() const;

 private:
  job_submission& add_input(void* destination, const void* source, size_t bytes);
  job_submission& add_output(const std::string& name, const void* source, char kind, size_t element_bytes,
                             const std::vector<size_t>& shape);

  std::shared_ptr<sycl::detail::SubmissionState> state_;
};

}  // namespace ext::tandem
}  // namespace sycl
