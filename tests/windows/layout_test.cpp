// Windows has types and layouts of its own, and kernels must see them as the host code does.
#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "tests/sycl/on_device.hpp"
#include "tests/windows/other_file.hpp"

namespace tandem::test {
namespace {

static_assert(sizeof(long) == 4 && sizeof(wchar_t) == 2 && sizeof(long double) == 16);
static_assert(std::is_same_v<std::size_t, unsigned long long>);

struct Empty {};
enum class Narrow : unsigned char { last = 255 };
enum Wide : long { lowest = LONG_MIN };
enum Plain { big = 0x7fff'fff0 };

/// Linux would fit these in four bytes.
struct Bits {
  signed char a : 3;
  long b : 5;
  unsigned short c : 9;
  unsigned long long d : 7;
};
static_assert(sizeof(Bits) == 24);

#pragma pack(push, 1)
struct Packed {
  char tag;
  long value;
  wchar_t letter;
};
#pragma pack(pop)

struct Base : Empty {
  long number = 0;
  char tag = 0;
};

struct Derived : Base {
  /// In the base's padding.
  char next = 0;
  [[no_unique_address]] Empty nothing;
};

struct Record {
  char first;
  long negative;
  unsigned long positive;
  wchar_t text[3];
  std::size_t size;
  Bits bits;
  Narrow narrow;
  Wide wide;
  Plain plain;
  /// Kernels cannot compute with it, but must leave room for it.
  long double unused;
  Packed packed;
  Derived derived;
  std::array<long, 3> list;
  bool last;
};

Record sample(long salt) {
  return {'r',
          -2'000'000'000 + salt,
          ULONG_MAX - salt,
          {L'a', L'\xfffd', L'z'},
          SIZE_MAX / 3,
          {-3, -11, 300, 99},
          Narrow::last,
          lowest,
          big,
          1.5L,
          {'p', -77 - salt, L'\x20ac'},
          {{{}, 123'456, 't'}, 'n', {}},
          {-1, salt, LONG_MAX},
          true};
}

using Fields = std::array<long long, 24>;

Fields fields_of(const Record& r) {
  return {r.first,
          r.negative,
          r.positive,
          r.text[0],
          r.text[1],
          r.text[2],
          static_cast<long long>(r.size),
          r.bits.a,
          r.bits.b,
          r.bits.c,
          static_cast<long long>(r.bits.d),
          static_cast<long long>(r.narrow),
          r.wide,
          r.plain,
          r.packed.tag,
          r.packed.value,
          r.packed.letter,
          r.derived.number,
          r.derived.tag,
          r.derived.next,
          r.list[0],
          r.list[1],
          r.list[2],
          r.last};
}

void change(Record& record) {
  record.negative /= 2;
  record.positive += 7;
  record.text[1] = L'\xabcd';
  record.bits.b = 13;
  record.bits.d += 100;
  record.packed.value *= -3;
  record.derived.next = 'm';
  record.list[2] = LONG_MIN;
}

void store(sycl::queue& queue, int* place) {
  queue.single_task([=] { *place = 1; });
}

template <typename... Types>
std::array<std::size_t, 2 * sizeof...(Types)> shapes() {
  return {sizeof(Types)..., alignof(Types)...};
}

template <typename T>
class Named;

class Layout : public OnDevice {
 protected:
  static void expect_changed(const std::vector<Record>& records) {
    for (long index = 0; std::cmp_less(index, records.size()); ++index) {
      Record expected = sample(index);
      change(expected);
      ASSERT_EQ(fields_of(records[index]), fields_of(expected)) << index;
      ASSERT_EQ(records[index].unused, 1.5L);
    }
  }

  template <typename T>
  std::size_t size_by_named_kernel() {
    auto* const size = zeros<std::size_t>(1);
    queue.single_task<Named<T>>([=] { *size = sizeof(T); });
    return download(size, 1)[0];
  }

  const std::vector<Record> samples = tabulate(100, [](size_t index) { return sample(static_cast<long>(index)); });
};

INSTANTIATE_TEST_SUITE_P(, Layout, testing::Values(0));

TEST_P(Layout, SizesAndAlignmentsAreTheHosts) {
  const auto all = [](size_t) {
    return shapes<long, unsigned long, wchar_t, std::size_t, long double, std::max_align_t, Bits, Packed, Derived, Wide,
                  Record, sycl::long4, sycl::vec<long, 4>>();
  };
  EXPECT_EQ(compute(1, all)[0], all(0));
}

TEST_P(Layout, CapturesArriveIntact) {
  const Record record = sample(5);
  EXPECT_EQ(compute(1, [=](size_t) { return fields_of(record); })[0], fields_of(record));

  // Not constants, which would not be captured.
  char tag = 'c';
  long negative = -5;
  wchar_t letter = L'\xfffe';
  unsigned long positive = ULONG_MAX;
  std::size_t size = SIZE_MAX / 2;
  const auto loose = [=](size_t) {
    return std::array<long long, 5>{tag, negative, letter, positive, static_cast<long long>(size)};
  };
  EXPECT_EQ(compute(1, loose)[0], loose(0));
}

TEST_P(Layout, BuffersHoldTheHostsStructs) {
  std::vector<Record> records = samples;
  {
    sycl::buffer buffer(records);
    queue.submit([&](sycl::handler& group) {
      const sycl::accessor access(buffer, group);
      group.parallel_for(records.size(), [=](size_t i) { change(access[i]); });
    });
  }
  expect_changed(records);
}

TEST_P(Layout, EveryKindOfUsmHoldsTheHostsStructs) {
  Record* const on_device = upload(samples);
  queue.parallel_for(samples.size(), [=](size_t i) { change(on_device[i]); });
  expect_changed(download(on_device, samples.size()));

  for (const auto kind : {sycl::usm::alloc::shared, sycl::usm::alloc::host}) {
    auto* const records = sycl::malloc<Record>(samples.size(), queue, kind);
    std::ranges::copy(samples, records);
    queue.parallel_for(samples.size(), [=](size_t i) { change(records[i]); }).wait();
    expect_changed({records, records + samples.size()});
    sycl::free(records, queue);
  }
}

TEST_P(Layout, SharedMemoryThatIsUsedAgainStartsAsZerosOnBothSides) {
  constexpr size_t count = 100'000;
  for (int round = 0; round < 3; ++round) {
    auto* const values = sycl::malloc_shared<long>(count, queue);
    EXPECT_EQ(std::count(values, values + count, 0), count);
    queue.parallel_for(count, [=](size_t i) { values[i] += 7; }).wait();
    EXPECT_EQ(std::count(values, values + count, 7), count);
    sycl::free(values, queue);
    queue.single_task([] {}).wait();
  }
}

TEST_P(Layout, ArithmeticOnLongHas32Bits) {
  const long* const in = upload<long>({-7, LONG_MAX});
  const auto results = compute(1, [=](size_t) {
    const auto most = static_cast<unsigned long>(in[1]);
    return std::array<long long, 9>{most * 4,
                                    sycl::clz(most),
                                    sycl::popcount(in[0]),
                                    sycl::add_sat(in[1], 1L),
                                    sycl::mul_hi(most, 8UL),
                                    sycl::rotate(most, 1UL),
                                    std::labs(in[0]),
                                    __builtin_clzl(most),
                                    static_cast<long long>(sycl::clz(static_cast<std::size_t>(most)))};
  });
  EXPECT_EQ(results[0], (std::array<long long, 9>{0xffff'fffc, 1, 30, LONG_MAX, 3, 0xffff'fffe, 7, 1, 33}));
}

TEST_P(Layout, TheCLibrarysFunctionsOfLongResolve) {
  const double* const in = upload<double>({-2.5, -3});
  const auto results = compute(1, [=](size_t) {
    const auto single = static_cast<float>(in[0]);
    const auto power = static_cast<long>(in[1]);
    return std::array<double, 9>{static_cast<double>(std::lround(in[0])),
                                 static_cast<double>(std::lround(single)),
                                 static_cast<double>(std::lrint(in[0])),
                                 static_cast<double>(std::llround(in[0] * 0x1p40)),
                                 std::scalbln(in[0], power),
                                 std::scalbln(single, power),
                                 std::fabs(in[0]),
                                 std::hypot(single * 1.2F, 4.0F),
                                 std::isnan(in[0]) || !std::signbit(single) ? 0.0 : 1.0};
  });
  EXPECT_EQ(results[0], (std::array<double, 9>{-3, -3, -2, -0x1.4p41, -0.3125, -0.3125, 2.5, 5, 1}));
}

TEST_P(Layout, AtomicsAndReductionsOnLongTouchFourBytes) {
  long* const cells = upload<long>({-1, 0, -1, 0, -1});
  queue.parallel_for(sycl::range(1000), sycl::reduction(cells + 3, sycl::plus<>()), [=](sycl::id<1>, auto& sum) {
    sycl::atomic_ref<long, sycl::memory_order::relaxed, sycl::memory_scope::device>(cells[1]).fetch_sub(2);
    sum += -3L;
  });
  EXPECT_EQ(download(cells, 5), (std::vector<long>{-1, -2000, -1, -3000, -1}));
}

TEST_P(Layout, PrintfTakesWindowsTypes) {
  const long* const in = upload<long>({-5});
  testing::internal::CaptureStdout();
  queue.single_task([=] { std::printf("%ld %lu %lx %zu", *in, *in * 1UL, *in * 1UL, SIZE_MAX); }).wait();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "-5 4294967291 fffffffb 18446744073709551615");
}

TEST_P(Layout, BothPassesGiveKernelsTheSameNames) {
  EXPECT_EQ(size_by_named_kernel<long>(), 4U);
  EXPECT_EQ(size_by_named_kernel<unsigned long>(), 4U);
  EXPECT_EQ(size_by_named_kernel<std::int64_t>(), 8U);
  EXPECT_EQ(size_by_named_kernel<std::size_t>(), 8U);
  EXPECT_EQ(size_by_named_kernel<wchar_t>(), 2U);
  EXPECT_EQ((size_by_named_kernel<std::array<long double, 3>>()), 48U);
}

TEST_P(Layout, KernelsCallIntoOtherFilesAndKeepApartFromTheirs) {
  EXPECT_EQ(compute(1, [](size_t) { return weighted_sum(-1, ULONG_MAX, 1ULL << 40, L'\xffff'); })[0],
            weighted_sum(-1, ULONG_MAX, 1ULL << 40, L'\xffff'));
  int* const places = zeros<int>(2);
  store(queue, places);
  store_from_other_file(queue, places + 1);
  EXPECT_EQ(download(places, 2), (std::vector{1, 2}));
}

TEST_P(Layout, AnAssertionWithWideStringsIsQuoted) {
  try {
    compute(1, [](size_t index) { return weighted_sum(static_cast<long>(index), 0, 0, 0); });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const sycl::exception& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "'a != 0' failed", error.what());
  }
}

}  // namespace
}  // namespace tandem::test
