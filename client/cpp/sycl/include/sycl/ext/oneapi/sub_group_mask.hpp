// DPC++'s ballot: one bit from each member of a sub-group.
#pragma once

#include <climits>
#include <sycl/group_algorithms.hpp>
#include <sycl/marray.hpp>

#define SYCL_EXT_ONEAPI_SUB_GROUP_MASK 1

namespace sycl::ext::oneapi {

class sub_group_mask {
 public:
  static constexpr std::size_t max_bits = 32;

  class reference {
   public:
    reference(sub_group_mask& mask, id<1> position) : mask_(mask), position_(position) {}
    reference(const reference&) = default;

    reference& operator=(bool value) {
      mask_.set(position_, value);
      return *this;
    }
    // NOLINTNEXTLINE(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment)
    reference& operator=(const reference& other) { return *this = static_cast<bool>(other); }
    operator bool() const { return mask_.test(position_); }
    bool operator~() const { return !*this; }
    reference& flip() { return *this = !*this; }

   private:
    sub_group_mask& mask_;
    id<1> position_;
  };

  sub_group_mask(sycl::detail::Internal /*tag*/, std::uint32_t bits, std::uint32_t size) : bits_(bits), size_(size) {}

  bool operator[](id<1> position) const { return test(position); }
  reference operator[](id<1> position) { return {*this, position}; }
  bool test(id<1> position) const { return (bits_ & bit(position)) != 0; }
  bool all() const { return count() == size_; }
  bool any() const { return bits_ != 0; }
  bool none() const { return bits_ == 0; }
  std::uint32_t count() const { return __builtin_popcount(bits_); }
  std::uint32_t size() const { return size_; }
  id<1> find_low() const { return any() ? __builtin_ctz(bits_) : size_; }
  id<1> find_high() const { return any() ? max_bits - 1 - __builtin_clz(bits_) : size_; }

  /// T is an integer or an marray of them.
  template <typename T>
  void insert_bits(const T& bits, id<1> position = 0) {
    for_each_part<T>(position, [&](std::size_t part, std::size_t start, std::uint64_t ones) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): `ones` drops the extended sign.
      const auto value = static_cast<std::uint64_t>(sycl::detail::element(bits, part));
      *this = with((bits_ & ~shift_left(ones, start)) | shift_left(value & ones, start));
    });
  }
  template <typename T>
  void extract_bits(T& bits, id<1> position = 0) const {
    for_each_part<T>(position, [&](std::size_t part, std::size_t start, std::uint64_t /*ones*/) {
      if constexpr (sycl::detail::is_array<T>) {
        bits[part] = static_cast<typename T::value_type>((*this >> start).bits_);
      } else {
        bits = static_cast<T>((*this >> start).bits_);
      }
    });
  }

  void set() { *this = with(UINT32_MAX); }
  void set(id<1> position, bool value = true) { *this = with(value ? bits_ | bit(position) : bits_ & ~bit(position)); }
  void reset() { bits_ = 0; }
  void reset(id<1> position) { set(position, false); }
  void reset_low() { reset(find_low()); }
  void reset_high() { reset(find_high()); }
  void flip() { *this = ~*this; }
  void flip(id<1> position) { set(position, !test(position)); }

  bool operator==(const sub_group_mask& other) const { return bits_ == other.bits_; }
  bool operator!=(const sub_group_mask& other) const { return bits_ != other.bits_; }
  sub_group_mask operator~() const { return with(~bits_); }
  sub_group_mask operator&(const sub_group_mask& other) const { return with(bits_ & other.bits_); }
  sub_group_mask operator|(const sub_group_mask& other) const { return with(bits_ | other.bits_); }
  sub_group_mask operator^(const sub_group_mask& other) const { return with(bits_ ^ other.bits_); }
  sub_group_mask operator<<(std::size_t places) const { return with(shift_left(bits_, places)); }
  sub_group_mask operator>>(std::size_t places) const { return with(places < max_bits ? bits_ >> places : 0); }
  sub_group_mask& operator&=(const sub_group_mask& other) { return *this = *this & other; }
  sub_group_mask& operator|=(const sub_group_mask& other) { return *this = *this | other; }
  sub_group_mask& operator^=(const sub_group_mask& other) { return *this = *this ^ other; }
  sub_group_mask& operator<<=(std::size_t places) { return *this = *this << places; }
  sub_group_mask& operator>>=(std::size_t places) { return *this = *this >> places; }

 private:
  static std::uint32_t shift_left(std::uint64_t bits, std::size_t places) {
    return places < max_bits ? static_cast<std::uint32_t>(bits << places) : 0;
  }
  static std::uint32_t bit(id<1> position) { return shift_left(1, position[0]); }

  /// Drops the bits past the size.
  sub_group_mask with(std::uint32_t bits) const { return {sycl::detail::Internal{}, bits & (bit(size_) - 1), size_}; }

  /// Calls `visit(index, first position, all its bits set)` for each integer in a T that starts at `position`.
  template <typename T, typename Visit>
  static void for_each_part(id<1> position, const Visit& visit) {
    using Parts = sycl::detail::Shape<T>;
    static_assert(std::is_integral_v<typename Parts::Element>, "the bits must be in integers");
    constexpr std::size_t width = CHAR_BIT * sizeof(typename Parts::Element);
    sycl::detail::for_each_index<Parts::count>(
        [&](std::size_t part) { visit(part, position[0] + part * width, UINT64_MAX >> (64 - width)); });
  }

  std::uint32_t bits_;
  std::uint32_t size_;
};

template <typename Group, sycl::detail::Requires<sycl::detail::is_sub_group<Group>> = 0>
sub_group_mask group_ballot(Group members, bool holds = true) {
  const std::uint32_t own = static_cast<std::uint32_t>(holds) << members.get_local_linear_id();
  return {sycl::detail::Internal{}, reduce_over_group(members, own, sycl::bit_or<>()),
          static_cast<std::uint32_t>(members.get_max_local_range()[0])};
}

}  // namespace sycl::ext::oneapi
