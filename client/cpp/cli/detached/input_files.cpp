#include "client/cpp/cli/detached/input_files.hpp"

#include <fmt/format.h>

#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;

/// Linux allows a process only so many mappings.
constexpr std::size_t least_mapped_bytes = std::size_t{1} << 20;

StoredArray raw_array(std::string_view bytes, const WantedArray& wanted) {
  if (!wanted.element) {
    throw std::runtime_error("a raw file needs the array's type, such as type = \"float32\"");
  }
  const ArrayType type{*wanted.element, wanted.shape.value_or(Shape{bytes.size() / wanted.element->bytes})};
  if (type.bytes() != bytes.size()) {
    throw std::runtime_error(
        fmt::format("it has {} bytes, but an array of {} has {}", bytes.size(), type.describe(), type.bytes()));
  }
  return {type, bytes};
}

StoredArray stored_array(const fs::path& file, std::string_view bytes, const WantedArray& wanted) {
  // One under another name would fit as raw whenever no shape is given, with its header taken for numbers.
  if (file.extension() != ".npy" && file.extension() != ".npz" && !is_npy(bytes)) {
    return raw_array(bytes, wanted);
  }
  StoredArray array = parse_npy(bytes);
  if (wanted.shape && *wanted.shape != array.type.shape) {
    throw std::runtime_error(
        fmt::format("it holds {}, not the shape ({})", array.type.describe(), fmt::join(*wanted.shape, ", ")));
  }
  return array;
}

template <typename Action>
auto naming(const fs::path& file, const Action& action) {
  try {
    return action();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot use {}: {}", file.string(), error.what()));
  }
}

Payload read_payload(const fs::path& file, const WantedArray& wanted) {
  const auto mapped = std::make_shared<const support::MappedFile>(file);
  return naming(file, [&] {
    const StoredArray array = stored_array(file, mapped->bytes(), wanted);
    const ElementType from = array.type.element;
    const ElementType to = wanted.element.value_or(from);
    if (array.is_plain()) {
      return from != to                               ? Payload(convert(array.data, from, to))
             : array.data.size() < least_mapped_bytes ? Payload(std::string(array.data))
                                                      : Payload(array.data, mapped);
    }
    return from != to ? Payload(convert(plain_data(array), from, to)) : Payload(plain_data(array));
  });
}

}  // namespace

ArrayType InputFiles::type_of(const fs::path& file, const WantedArray& wanted) {
  const support::MappedFile mapped(file);
  ArrayType type = naming(file, [&] { return stored_array(file, mapped.bytes(), wanted).type; });
  type.element = wanted.element.value_or(type.element);
  return type;
}

const Payload& InputFiles::payload(const fs::path& file, const WantedArray& wanted) {
  const Payloads::key_type key(file, wanted.element ? wanted.element->code() : "");
  current_.insert(earlier_.extract(key));
  const auto found = current_.find(key);
  return (found != current_.end() ? found : current_.emplace(key, read_payload(file, wanted)).first)->second;
}

void InputFiles::forget_unused() { earlier_ = std::exchange(current_, {}); }

}  // namespace tandem::client::cli
