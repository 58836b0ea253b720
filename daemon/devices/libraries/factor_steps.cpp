// LU and Cholesky by panels. LAPACK factorises each panel, and BLAS applies it to the rest of the matrix.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>

#include "daemon/devices/libraries/host_blas.hpp"
#include "daemon/devices/libraries/steps.hpp"

namespace tandem::daemon {
namespace {

using Index = std::int64_t;

constexpr Index narrowest_panel = 64;
constexpr Index widest_panel = 256;
/// A step updates up to this many panels' worth of columns, if that leaves enough steps for the workers.
constexpr Index most_panels_in_an_update = 4;

wire::Scalar scalar(wire::Number type, float value) {
  return {is_double(type) ? std::bit_cast<std::uint64_t>(double{value}) : std::bit_cast<std::uint32_t>(value), 0};
}

/// What the steps of one routine share. Ranges of columns are those of the lower triangle, if the upper one is used.
class Work {
 public:
  explicit Work(const FactorsCall& call)
      : call_(call),
        lapack_(host_blas()->of(call.type)),
        one_(scalar(call.type, 1)),
        minus_one_(scalar(call.type, -1)),
        form_(static_cast<char>(call.form)),
        pitch_(call.matrix_pitch),
        pivots_(call.is_cholesky ? 0
                : call.solves    ? call.rows
                                 : std::min(call.rows, call.columns)) {}

  void factor_panel(Index first, Index end) {
    const Index width = end - first;
    int info = 0;
    if (!call_.is_cholesky) {
      const auto pivots = std::span(pivots_).subspan(first, std::min(width, call_.rows - first));
      lapack_.getrf(call_.rows - first, width, at(first, first), pitch_, pivots.data(), &info);
      std::ranges::for_each(pivots, [&](int& row) { row += static_cast<int>(first); });
    } else if (info_ == 0) {
      lapack_.potrf(form_, width, at(first, first), pitch_, &info);
      if (const Index rest = call_.rows - end; info == 0 && form_ == 'L') {
        lapack_.trsm('R', 'L', 'C', 'N', rest, width, &one_, at(first, first), pitch_, at(end, first), pitch_);
      } else if (info == 0) {
        lapack_.trsm('L', 'U', 'C', 'N', width, rest, &one_, at(first, first), pitch_, at(first, end), pitch_);
      }
    }
    info_ = info_ == 0 && info > 0 ? info + static_cast<int>(first) : info_;
  }

  /// Applies the panel of `depth` columns at `panel` to those from `first` up to `end`.
  void update(Index panel, Index depth, Index first, Index end) const {
    const Index width = end - first;
    if (!call_.is_cholesky) {
      swap_rows(first, end, panel, panel + depth);
      lapack_.trsm('L', 'L', 'N', 'U', depth, width, &one_, at(panel, panel), pitch_, at(panel, first), pitch_);
      const Index below = panel + depth;
      subtract('N', 'N', call_.rows - below, width, depth, at(below, panel), at(panel, first), at(below, first));
    } else if (form_ == 'L') {
      lapack_.herk('L', 'N', width, depth, &minus_one_, at(first, panel), pitch_, &one_, at(first, first), pitch_);
      subtract('N', 'C', call_.rows - end, width, depth, at(end, panel), at(first, panel), at(end, first));
    } else {
      lapack_.herk('U', 'C', width, depth, &minus_one_, at(panel, first), pitch_, &one_, at(first, first), pitch_);
      subtract('C', 'N', width, call_.rows - end, depth, at(panel, first), at(panel, end), at(first, end));
    }
  }

  void swap_rows(Index first, Index end, Index first_pivot, Index end_pivot) const {
    lapack_.laswp(end - first, at(0, first), pitch_, first_pivot + 1, end_pivot, pivots_.data(), 1);
  }

  void report() const {
    std::ranges::copy(pivots_, reinterpret_cast<Index*>(call_.pivots.address));
    if (call_.result.address != 0) {
      *reinterpret_cast<int*>(call_.result.address) = info_;
    } else if (info_ != 0) {
      throw std::runtime_error(call_.is_cholesky
                                   ? fmt::format("the leading minor of order {} is not positive definite", info_)
                                   : fmt::format("the matrix is singular: pivot {} is zero", info_));
    }
  }

  void take_pivots() {
    const auto* given = reinterpret_cast<const Index*>(call_.pivots.address);
    for (std::size_t index = 0; index < pivots_.size(); ++index) {
      if (given[index] < 1 || given[index] > call_.rows) {
        throw std::runtime_error(fmt::format("ipiv[{}] is {}, which is no row of the matrix", index, given[index]));
      }
      pivots_[index] = static_cast<int>(given[index]);
    }
  }

  void solve(Index first, Index end) const {
    void* sides = reinterpret_cast<void*>(call_.result.address + first * call_.result_pitch * number_bytes(call_.type));
    int info = 0;
    if (call_.is_cholesky) {
      lapack_.potrs(form_, call_.rows, end - first, at(0, 0), pitch_, sides, call_.result_pitch, &info);
    } else {
      lapack_.getrs(form_, call_.rows, end - first, at(0, 0), pitch_, pivots_.data(), sides, call_.result_pitch, &info);
    }
  }

 private:
  [[nodiscard]] void* at(Index row, Index column) const {
    return reinterpret_cast<void*>(call_.matrix.address + (row + column * pitch_) * number_bytes(call_.type));
  }

  void subtract(char a_form, char b_form, Index rows, Index columns, Index depth, void* a, void* b, void* c) const {
    lapack_.gemm(a_form, b_form, rows, columns, depth, &minus_one_, a, pitch_, b, pitch_, &one_, c, pitch_);
  }

  const FactorsCall call_;
  const HostBlas::Routines& lapack_;
  const wire::Scalar one_;
  const wire::Scalar minus_one_;
  const char form_;
  const Index pitch_;
  std::vector<int> pivots_;
  /// Only the panels, which follow one another, and the report use it.
  int info_ = 0;
};

/// The next panel is updated and factorised first, so that it is ready when the others have been updated.
Steps factorise(const std::shared_ptr<Work>& work, const FactorsCall& call, Index workers) {
  const Index width = std::clamp(call.columns / (8 * workers) / 32 * 32, narrowest_panel, widest_panel);
  const Index diagonal = std::min(call.rows, call.columns);
  const Index blocks = (call.columns - 1) / width + 1;
  const Index panels = (diagonal - 1) / width + 1;
  const auto column = [&](Index block) { return std::min(block * width, call.columns); };

  Steps steps;
  // For each block of columns, the latest step that writes it.
  std::vector<std::size_t> writers(blocks, 0);
  const auto add = [&](Index first, Index end, std::vector<std::size_t> after, std::function<void()> action) {
    for (std::size_t& writer : std::span(writers).subspan(first, end - first)) {
      after.push_back(std::exchange(writer, steps.size()));
    }
    steps.push_back({std::move(action), std::move(after)});
  };
  steps.push_back({[work, end = column(1)] { work->factor_panel(0, end); }});
  for (Index panel = 0; panel < panels; ++panel) {
    const Index start = column(panel);
    const Index depth = std::min(width, diagonal - start);
    const Index together = std::clamp((blocks - panel) / (2 * workers), Index{1}, most_panels_in_an_update);
    for (Index first = panel + 1, end = first + 1; first < blocks;
         first = end, end = std::min(end + together, blocks)) {
      add(first, end, {writers[panel]},
          [=, from = column(first), to = column(end)] { work->update(start, depth, from, to); });
      if (first == panel + 1 && first < panels) {
        add(first, end, {}, [=, from = column(first), to = column(end)] { work->factor_panel(from, to); });
      }
    }
  }
  const std::size_t factorised = steps.size();
  add(0, blocks, {}, nullptr);
  for (Index panel = 0; !call.is_cholesky && panel + 1 < panels; ++panel) {
    add(panel, panel + 1, {},
        [=, from = column(panel), to = column(panel + 1)] { work->swap_rows(from, to, to, diagonal); });
  }
  steps.push_back({[work] { work->report(); }, {factorised}});
  return steps;
}

}  // namespace

Steps steps_for(const FactorsCall& call, std::size_t workers) {
  if (host_blas() == nullptr) {
    return {{[] { throw std::runtime_error("the server has no LAPACK: install OpenBLAS or AOCL there"); }}};
  }
  const auto work = std::make_shared<Work>(call);
  if (!call.solves) {
    return factorise(work, call, static_cast<Index>(workers));
  }
  Steps steps{{[work] { work->take_pivots(); }}};
  const std::size_t pieces = worthwhile_pieces(operations_per_item(call), std::min<std::size_t>(workers, call.columns));
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    steps.push_back({[=, first = border(call.columns, piece, pieces), end = border(call.columns, piece + 1, pieces)] {
                       work->solve(static_cast<Index>(first), static_cast<Index>(end));
                     },
                     {0}});
  }
  return steps;
}

}  // namespace tandem::daemon
