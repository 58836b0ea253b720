// The maths libraries and the algorithms against simple references, on seeded random shapes and on every device.
#include <gmock/gmock.h>

#include <numbers>
#include <oneapi/mkl.hpp>
#include <sycl/ext/tandem/algorithms.hpp>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

namespace algorithms = sycl::ext::tandem;
namespace math = oneapi::mkl;
namespace blas = math::blas;
namespace dft = math::dft;
namespace lapack = math::lapack;
using dft::config_param;
using math::transpose;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Index = std::int64_t;
using Complex = std::complex<double>;

template <typename T>
T narrow(Complex value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real());
  } else {
    return T(value);
  }
}

/// A matrix as a routine sees it, once it has its form.
template <typename T>
struct View {
  Complex operator()(Index row, Index column) const {
    const Complex value = data[by_columns == (form == transpose::N) ? row + column * pitch : row * pitch + column];
    return form == transpose::C ? std::conj(value) : value;
  }

  const T* data;
  Index pitch;
  transpose form = transpose::N;
  bool by_columns = true;
};

template <typename T>
Complex product(const View<T>& a, const View<T>& b, Index row, Index column, Index depth) {
  Complex sum = 0;
  for (Index i = 0; i < depth; ++i) {
    sum += a(row, i) * b(i, column);
  }
  return sum;
}

/// Where element `i` of a BLAS vector lies.
Index place(Index i, Index count, Index increment) { return (increment > 0 ? i : i + 1 - count) * increment; }

template <typename T>
testing::AssertionResult near(const std::vector<T>& actual, const std::vector<T>& expected) {
  const double tolerance = sizeof(std::abs(T())) == 4 ? 2e-3 : 1e-8;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(actual.at(i) - expected[i]) <= tolerance)) {
      return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

class Libraries : public OnDevice {
 protected:
  Index pick(Index least, Index most) { return std::uniform_int_distribution(least, most)(engine_); }
  transpose pick_form() { return std::array{transpose::N, transpose::T, transpose::C}[pick(0, 2)]; }
  Index pick_increment() { return std::array{1, 1, 3, -2}[pick(0, 3)]; }

  template <typename T>
  std::vector<T> random(Index count) {
    std::uniform_real_distribution<double> part(-1, 1);
    return tabulate(count, [&](size_t) { return narrow<T>({part(engine_), part(engine_)}); });
  }

  template <typename T>
  void check_gemm(Index largest) {
    const Index m = pick(1, largest), n = pick(1, largest), k = pick(0, 40), batch = pick(0, 1) == 0 ? 1 : pick(2, 9);
    const Index pitch = std::max({m, n, k}) + pick(0, 3), stride = pitch * pitch + pick(0, 2);
    const transpose form_a = pick_form(), form_b = pick_form();
    const bool by_columns = pick(0, 1) == 0;
    const T alpha = random<T>(1)[0], beta = pick(0, 1) == 0 ? T() : random<T>(1)[0];
    const auto a = random<T>(stride), b = random<T>(batch * stride);
    auto c = random<T>(batch * stride), expected = c;
    for (Index entry = 0; entry < batch * m * n; ++entry) {
      const Index i = entry % m, j = entry / m % n, first = entry / m / n * stride;
      const Index at = first + (by_columns ? i + j * pitch : i * pitch + j);
      const Complex sum =
          product<T>({a.data(), pitch, form_a, by_columns}, {&b[first], pitch, form_b, by_columns}, i, j, k);
      expected[at] = alpha * narrow<T>(sum) + beta * c[at];
      c[at] = beta == T() ? T(NAN) : c[at];
    }
    T* result = upload(c);
    const auto multiply = [&](auto... arguments) {
      by_columns ? blas::gemm_batch(queue, arguments...) : blas::row_major::gemm_batch(queue, arguments...);
    };
    multiply(form_a, form_b, m, n, k, alpha, upload(a), pitch, 0, upload(b), pitch, stride, beta, result, pitch, stride,
             batch);
    EXPECT_TRUE(near(download(result, c.size()), expected)) << m << " x " << n << " x " << k << " x " << batch;
  }

  template <typename T>
  void check_gemv() {
    const Index m = pick(1, 300), n = pick(1, 40), pitch = std::max(m, n), incx = pick_increment(),
                incy = pick_increment();
    const transpose form = pick_form();
    const bool by_columns = pick(0, 1) == 0;
    const auto [rows, depth] = form == transpose::N ? std::pair(m, n) : std::pair(n, m);
    const auto a = random<T>(pitch * (by_columns ? n : m)), x = random<T>(3 * depth);
    auto y = random<T>(3 * rows);
    T* result = upload(y);
    if (by_columns) {
      blas::gemv(queue, form, m, n, 2, upload(a), pitch, upload(x), incx, 3, result, incy);
    } else {
      blas::row_major::gemv(queue, form, m, n, 2, upload(a), pitch, upload(x), incx, 3, result, incy);
    }
    for (Index i = 0; i < rows; ++i) {
      T& entry = y[place(i, rows, incy)];
      entry = narrow<T>(3.0 * Complex(entry) + 2.0 * product<T>({a.data(), pitch, form, by_columns},
                                                                {&x[place(0, depth, incx)], incx, transpose::T}, i, 0,
                                                                depth));
    }
    EXPECT_TRUE(near(download(result, y.size()), y)) << m << " x " << n;
  }

  /// Factorises `a`, and solves for right-hand sides that were made from a known solution.
  template <typename T>
  void check_solution(Index n, std::optional<math::uplo> triangle) {
    const Index pitch = n + 1, sides = 3;
    const transpose form = triangle ? transpose::N : pick_form();
    auto a = random<T>(pitch * n);
    const auto x = random<T>(n * sides);
    for (Index i = 0; triangle && i < n; ++i) {
      for (Index j = 0; j <= i; ++j) {
        a[i + j * pitch] = narrow<T>(i == j ? Complex(2.0 * n) : std::conj(Complex(a[j + i * pitch])));
      }
    }
    T* b = upload(tabulate(n * sides, [&](Index at) {
      return narrow<T>(product<T>({a.data(), pitch, form}, {x.data(), n}, at % n, at / n, n));
    }));
    for (Index at = 0; triangle && at < pitch * n; ++at) {
      a[at] = (triangle == math::uplo::L ? at % pitch < at / pitch : at % pitch > at / pitch) ? T(NAN) : a[at];
    }
    T* matrix = upload(a);
    const Index room = lapack::getrf_scratchpad_size<T>(queue, n, n, pitch);
    T* scratchpad = zeros<T>(room);
    if (triangle) {
      lapack::potrf(queue, *triangle, n, matrix, pitch, scratchpad, room);
      lapack::potrs(queue, *triangle, n, sides, matrix, pitch, b, n, scratchpad, room);
    } else {
      auto* pivots = zeros<Index>(n);
      lapack::getrf(queue, n, n, matrix, pitch, pivots, scratchpad, room);
      lapack::getrs(queue, form, n, sides, matrix, pitch, pivots, b, n, scratchpad, room);
    }
    EXPECT_TRUE(near(download(b, x.size()), x)) << "order " << n;
  }

  /// Forward against the definition, and then backward to where it began. Rows have gaps that must be kept.
  template <typename T, dft::precision Precision, dft::domain Domain>
  void check_transform(size_t rank, bool in_place) {
    using Spectrum = std::complex<decltype(std::abs(T()))>;
    constexpr Index ratio = Domain == dft::domain::REAL ? 2 : 1;
    const auto lengths = tabulate(rank, [&](size_t) { return pick(2, rank == 1 ? 60 : 7); });
    const Index batch = pick(1, 4), row = lengths.back(),
                points = std::reduce(lengths.begin(), lengths.end(), Index{1}, std::multiplies());
    const Index kept = ratio == 2 ? row / 2 + 1 : row, pitch = kept + pick(0, 1), distance = points / row * pitch;
    std::vector<Index> strides(rank + 1, 1);
    for (size_t axis = rank - 1; axis > 0; --axis) {
      strides[axis] = axis + 1 == rank ? pitch : strides[axis + 1] * lengths[axis];
    }
    strides[0] = 0;
    dft::descriptor<Precision, Domain> plan(lengths);
    plan.set_value(config_param::BWD_STRIDES, strides.data());
    std::for_each(strides.begin(), strides.end() - 1, [](Index& stride) { stride *= ratio; });
    plan.set_value(config_param::FWD_STRIDES, strides);
    plan.set_value(config_param::NUMBER_OF_TRANSFORMS, batch);
    plan.set_value(config_param::FWD_DISTANCE, distance * ratio);
    plan.set_value(config_param::BWD_DISTANCE, distance);
    plan.set_value(config_param::BACKWARD_SCALE, 1.0 / points);
    plan.set_value(config_param::PLACEMENT, in_place ? dft::config_value::INPLACE : dft::config_value::NOT_INPLACE);
    plan.commit(queue);

    auto signal = random<T>(batch * distance * ratio);
    std::vector<Spectrum> expected(batch * distance);
    std::copy_n(reinterpret_cast<const Spectrum*>(signal.data()), expected.size(), expected.begin());
    T* data = upload(signal);
    Spectrum* spectrum = in_place ? reinterpret_cast<Spectrum*>(data) : upload(expected);
    for (Index at = 0; at < batch * points; ++at) {
      Complex sum = 0;
      for (Index from = at / points * points; from < (at / points + 1) * points; ++from) {
        double turns = 0;
        for (Index axis = rank, i = at, j = from; axis-- > 0; i /= lengths[axis], j /= lengths[axis]) {
          turns += static_cast<double>(i % lengths[axis] * (j % lengths[axis])) / lengths[axis];
        }
        sum +=
            Complex(signal[from / row * pitch * ratio + from % row]) * std::polar(1.0, -2 * std::numbers::pi * turns);
      }
      if (at % row < kept) {
        expected[at / row * pitch + at % row] = Spectrum(sum);
      }
    }
    in_place ? dft::compute_forward(plan, data) : dft::compute_forward(plan, data, spectrum);
    EXPECT_TRUE(near(download(spectrum, expected.size()), expected)) << testing::PrintToString(lengths);

    T* back = in_place ? data : zeros<T>(signal.size());
    in_place ? dft::compute_backward(plan, data) : dft::compute_backward(plan, spectrum, back);
    auto returned = download(back, signal.size());
    for (size_t at = 0; at < signal.size(); ++at) {
      returned[at] = static_cast<Index>(at) % (pitch * ratio) < row ? returned[at] : signal[at];
    }
    EXPECT_TRUE(near(returned, signal)) << testing::PrintToString(lengths);
    EXPECT_TRUE(in_place || near(download(spectrum, expected.size()), expected)) << "the input was not kept";
  }

 private:
  std::mt19937 engine_{static_cast<unsigned>(GetParam() + testing::GTEST_FLAG(random_seed))};
};

TEST_P(Libraries, MultipliesMatricesAndVectors) {
  for (int round = 0; round < 12; ++round) {
    check_gemm<float>(round == 0 ? 150 : 20);
    check_gemm<Complex>(20);
    check_gemv<float>();
    check_gemv<Complex>();
  }
}

TEST_P(Libraries, MultipliesGroupsWhoseArraysLieAnywhere) {
  float* values = upload<float>({1, 2, 3, 4, 0, 0, 0});
  const std::array<transpose, 2> forms{transpose::N, transpose::T};
  const std::array<Index, 2> ones{1, 1}, depths{1, 2}, sizes{2, 1};
  const std::array<float, 2> alphas{1, 10}, betas{};
  const std::array<const float*, 3> a{values, values + 1, values + 2};
  float** c = upload<float*>({values + 4, values + 5, values + 6});
  blas::gemm_batch(unordered, forms.data(), forms.data(), ones.data(), ones.data(), depths.data(), alphas.data(),
                   a.data(), depths.data(), a.data(), ones.data(), betas.data(), c, ones.data(), 2, sizes.data())
      .wait();
  EXPECT_THAT(download(values + 4, 3), testing::ElementsAre(1, 4, 250));
}

TEST_P(Libraries, CombinesVectors) {
  constexpr Index count = 5003;
  const auto x = random<Complex>(3 * count);
  auto y = random<Complex>(2 * count);
  Complex *on_x = upload(x), *on_y = upload(y), *dot = zeros<Complex>(1);
  blas::axpy(queue, count, Complex(1, 2), on_x, 3, on_y, -2);
  blas::dotc(queue, count, on_x, 3, on_y, -2, dot);
  Complex expected = 0;
  for (Index i = 0; i < count; ++i) {
    expected += std::conj(x[3 * i]) * (y[place(i, count, -2)] += Complex(1, 2) * x[3 * i]);
  }
  EXPECT_TRUE(near(download(on_y, y.size()), y));
  EXPECT_TRUE(near(download(dot, 1), {expected}));
}

TEST_P(Libraries, NormsNeitherOverflowNorUnderflow) {
  auto* norm = upload<float>({-1});
  for (const float scale : {0.0F, 1e-30F, 1.0F, 1e30F}) {
    blas::nrm2(queue, scale == 0 ? 0 : 10000, upload(std::vector(10000, -scale)), 1, norm);
    EXPECT_NEAR(download(norm, 1)[0], 100 * scale, 1e-3 * scale);
  }
  blas::nrm2(queue, 3, upload<float>({1e30F, NAN, 1e-30F}), 1, norm);
  EXPECT_TRUE(std::isnan(download(norm, 1)[0]));
}

TEST_P(Libraries, SolvesSystems) {
  for (const Index order : {1, 40, 333}) {
    for (const auto triangle : {std::optional<math::uplo>(), {math::uplo::L}, {math::uplo::U}}) {
      check_solution<double>(order, triangle);
      check_solution<Complex>(std::min<Index>(order, 140), triangle);
    }
  }
}

TEST_P(Libraries, FactorisesMatricesThatAreNotSquare) {
  for (const auto& [m, n] : {std::pair<Index, Index>{150, 70}, {70, 150}}) {
    auto a = random<double>(m * n);
    double* matrix = upload(a);
    auto* pivots = zeros<Index>(70);
    lapack::getrf(queue, m, n, matrix, m, pivots, zeros<double>(1), 1);
    const auto factors = download(matrix, a.size());
    for (Index row = 0; const Index pivot : download(pivots, 70)) {
      for (Index column = 0; column < n; ++column) {
        std::swap(a[row + column * m], a[pivot - 1 + column * m]);
      }
      ++row;
    }
    const View<double> both{factors.data(), m};
    const auto entry = [&, m = m](Index at) {
      const Index i = at % m, j = at / m;
      return (product(both, both, i, j, std::min(i, j + 1)) + (i <= j ? both(i, j) : 0)).real();
    };
    EXPECT_TRUE(near(tabulate(a.size(), entry), a));
  }
}

TEST_P(Libraries, Transforms) {
  for (size_t round = 0; round < 6; ++round) {
    check_transform<std::complex<float>, dft::precision::SINGLE, dft::domain::COMPLEX>(1 + round / 2, round % 2 == 0);
    check_transform<double, dft::precision::DOUBLE, dft::domain::REAL>(1 + round / 2, round % 2 == 0);
  }
}

TEST_P(Libraries, ScansAndReduces) {
  for (const size_t count : {1, 37, 100003}) {
    const auto signed_values = random_integers(count, 0, 1000);
    std::vector<unsigned> values(signed_values.begin(), signed_values.end()), expected(count);
    unsigned *input = upload(values), *output = zeros<unsigned>(count);
    algorithms::inclusive_scan(queue, input, count, output);
    std::inclusive_scan(values.begin(), values.end(), expected.begin());
    EXPECT_EQ(download(output, count), expected);
    algorithms::exclusive_scan(queue, input, count, input, 7);
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), 7U);
    EXPECT_EQ(download(input, count), expected);

    const auto reals = random<double>(count);
    auto* greatest = zeros<double>(1);
    algorithms::reduce(queue, upload(reals), count, greatest, sycl::maximum<>());
    EXPECT_EQ(download(greatest, 1)[0], std::ranges::max(reals));
  }
}

TEST_P(Libraries, SortsStably) {
  for (const size_t count : {2, 700, 40001}) {
    const auto integers = random_integers(count, -3000, 3000);
    auto order = tabulate(count, [](size_t i) { return static_cast<int>(i); });
    const auto reals = tabulate(count, [&](size_t i) { return integers[i] / 7.0F; });
    int *values = upload(order), *signed_keys = upload(integers);
    algorithms::sort_by_key(queue, upload(reals), count, values, std::greater<>());
    std::ranges::sort(order, {}, [&](int i) { return std::pair(-reals[i], i); });
    EXPECT_EQ(download(values, count), order);
    algorithms::sort_by_key(queue, signed_keys, count, values);
    EXPECT_EQ(download(signed_keys, count), tabulate(count, [&](size_t i) { return integers[order[count - 1 - i]]; }));
  }
}

TEST_P(Libraries, TakesBuffers) {
  std::vector<double> a{4, 2, 2, 5}, b{0, 0}, x{1, 2};
  std::vector<Complex> wave{1, 1, 1, 1};
  double greatest = 0;
  {
    sycl::buffer<double> matrix(a), sides(b), vector(x), scratchpad(1), result(&greatest, 1);
    sycl::buffer<Complex> samples(wave);
    blas::gemv(unordered, transpose::N, 2, 2, 1, matrix, 2, vector, 1, 0, sides, 1);
    lapack::potrf(unordered, math::uplo::L, 2, matrix, 2, scratchpad, 1);
    lapack::potrs(unordered, math::uplo::L, 2, 1, matrix, 2, sides, 2, scratchpad, 1);
    algorithms::reduce(unordered, sides, result, sycl::maximum<>());
    dft::descriptor<dft::precision::DOUBLE, dft::domain::COMPLEX> plan(4);
    plan.commit(unordered);
    dft::compute_forward(plan, samples);
  }
  EXPECT_TRUE(near(b, x));
  EXPECT_DOUBLE_EQ(greatest, 2);
  EXPECT_TRUE(near(wave, {4, 0, 0, 0}));
}

TEST_P(Libraries, RunsInARecordedGraph) {
  constexpr size_t count = 40000;
  double *a = upload<double>({2, 0, 0, 2}), *b = upload<double>({8, 16}), *scratchpad = zeros<double>(1);
  float *power = upload<float>({3}), *square = zeros<float>(1);
  unsigned* counts = upload(tabulate(count, [](size_t i) { return i == 0 ? 1U : 0U; }));
  auto* pivots = zeros<Index>(2);
  sycl::ext::oneapi::experimental::command_graph graph(queue);
  graph.begin_recording(queue);
  lapack::getrf(queue, 2, 2, a, 2, pivots, scratchpad, 1);
  lapack::getrs(queue, transpose::N, 2, 1, a, 2, pivots, b, 2, scratchpad, 1);
  blas::gemm(queue, transpose::N, transpose::N, 1, 1, 1, 1, power, 1, power, 1, 0, square, 1);
  queue.copy(square, power, 1);
  algorithms::inclusive_scan(queue, counts, count, counts);
  graph.end_recording();
  const auto executable = graph.finalize();
  queue.ext_oneapi_graph(executable);
  queue.ext_oneapi_graph(executable);
  EXPECT_THAT(download(b, 2), testing::ElementsAre(2, 4));
  EXPECT_EQ(download(power, 1)[0], 81);
  EXPECT_EQ(download(counts + count - 1, 1)[0], count);

  queue.fill(a, 0.0, 4);
  queue.ext_oneapi_graph(executable);
  EXPECT_THAT([&] { queue.wait_and_throw(); }, ThrowsMessage<sycl::exception>(HasSubstr("singular: pivot 1")));
}

TEST_P(Libraries, RefusesWhatIsWrong) {
  double *a = upload<double>({1, 2, 2, 4}), *scratchpad = zeros<double>(1);
  auto* pivots = zeros<Index>(2);
  const auto info = [](const auto& action) {
    try {
      action();
    } catch (const lapack::exception& error) {
      return error.info();
    }
    return Index{0};
  };
  EXPECT_EQ(info([&] { lapack::potrf(queue, math::uplo::U, 2, upload<double>({1, 2, 2, 1}), 2, scratchpad, 1); }), 2);
  EXPECT_EQ(info([&] { lapack::getrf(queue, 2, 2, a, 2, pivots, scratchpad, 1); }), 2);
  EXPECT_EQ(info([&] { lapack::getrf(queue, 2, 2, a, 1, pivots, scratchpad, 1); }), -4);
  EXPECT_EQ(info([&] { lapack::getrf(queue, 2, 2, a, 2, pivots, scratchpad, 0); }), -7);

  const auto refused = [](const char* text) { return ThrowsMessage<math::invalid_argument>(HasSubstr(text)); };
  const auto gemm = [&](Index m, Index pitch, const double* b) {
    return [=, this] { blas::gemm(queue, transpose::N, transpose::N, m, 1, 1, 1, a, pitch, b, 1, 0, a, pitch); };
  };
  const double ordinary = 0;
  EXPECT_THAT(gemm(-1, 1, a), refused("negative"));
  EXPECT_THAT(gemm(2, 1, a), refused("lda is 1"));
  EXPECT_THAT(gemm(INT64_MAX, INT64_MAX, a), refused("a needs"));
  EXPECT_THAT(gemm(1, 1, &ordinary), refused("b does not point into"));

  dft::descriptor<dft::precision::DOUBLE, dft::domain::REAL> plan(4);
  EXPECT_THROW(dft::compute_forward(plan, a), math::uninitialized);
  plan.commit(queue);
  EXPECT_THAT([&] { dft::compute_forward(plan, a); }, refused("the output needs 3 elements"));
  plan.set_value(config_param::NUMBER_OF_TRANSFORMS, 2);
  EXPECT_THAT([&] { plan.commit(queue); }, refused("apart"));
  EXPECT_THROW(plan.set_value(config_param::COMPLEX_STORAGE, dft::config_value::REAL_REAL), math::unimplemented);
  EXPECT_EQ(thrown_by([&] { algorithms::sort(queue, a, 5); }), sycl::errc::invalid);

  lapack::getrs(queue, transpose::N, 2, 1, a, 2, upload<Index>({1, 3}), zeros<double>(2), 2, scratchpad, 1);
  EXPECT_THAT([&] { queue.wait_and_throw(); }, ThrowsMessage<sycl::exception>(HasSubstr("ipiv[1] is 3")));
}

INSTANTIATE_TEST_SUITE_P(Devices, Libraries, testing::Range(size_t{0}, sycl::device::get_devices().size()));

}  // namespace
}  // namespace tandem::test
