#include "client/cpp/sycl/image.hpp"

#include <algorithm>
#include <mutex>
#include <span>

#include "client/cpp/core/environment.hpp"

namespace sycl::detail {
namespace {

using ValuesById = std::map<std::uint32_t, std::string>;

struct LoadedProgram {
  std::shared_ptr<client::Program> program;
  std::map<std::string, std::shared_ptr<client::Kernel>> kernels;
};

/// What Image::program points to.
using LoadedImage = std::map<ValuesById, LoadedProgram>;

std::mutex& loading_mutex() {
  static std::mutex mutex;
  return mutex;
}

/// The image, and then every image that it reaches through SYCL_EXTERNAL functions.
std::vector<const Image*> reached_from(const Image& root) {
  std::vector<const Image*> reached{&root};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Image* image : std::span(reached[next]->imports, reached[next]->import_count)) {
      if (image != nullptr && std::ranges::find(reached, image) == reached.end()) {
        reached.push_back(image);
      }
    }
  }
  return reached;
}

std::string bitcode_of(const Image& image) {
  return client::checks_accesses() ? std::string(image.bitcode_with_lines, image.bytes_with_lines)
                                   : std::string(image.bitcode, image.bytes);
}

v1::ProgramSource source_of(const Image& root, const ValuesById& values) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_SYCL);
  source.set_content(bitcode_of(root));
  const std::vector<const Image*> reached = reached_from(root);
  for (size_t i = 1; i < reached.size(); ++i) {
    v1::SourceFile& file = *source.add_includes();
    file.set_name(std::to_string(i));
    file.set_content(bitcode_of(*reached[i]));
  }
  for (const auto& [id, value] : values) {
    v1::SpecialisationConstant& constant = *source.add_constants();
    constant.set_id(id);
    constant.set_value(value);
  }
  return source;
}

/// Needs loading_mutex().
LoadedProgram& load(Image& image, const ConstantValues& values) {
  ValuesById read;
  for (const auto& [key, value] : values) {
    if (reads_constant(image, key)) {
      read.emplace(key->id, value);
    }
  }
  if (image.program == nullptr) {
    image.program = new LoadedImage;
  }
  LoadedProgram& loaded = (*static_cast<LoadedImage*>(image.program))[read];
  if (!loaded.program) {
    loaded.program = translate_errors([&] { return job().build(source_of(image, read)); });
  }
  return loaded;
}

}  // namespace

const std::string* find_value(const ConstantValues& values, const ConstantKey& key) {
  const auto found = values.find(&key);
  return found == values.end() ? nullptr : &found->second;
}

bool reads_constant(const Image& image, const ConstantKey* key) {
  return std::ranges::any_of(reached_from(image), [&](const Image* each) {
    return std::ranges::any_of(std::span(each->constants, each->constant_count), [&](const ImageConstant& read) {
      return key == nullptr || (read.id == key->id && (read.is_local == 0 || key->image == each));
    });
  });
}

const std::shared_ptr<client::Program>& load_program(Image& image, const ConstantValues& values) {
  const std::lock_guard lock(loading_mutex());
  return load(image, values).program;
}

const client::Kernel& load_kernel(KernelEntry& entry, const ConstantValues& values) {
  if (const void* known = entry.kernel.load(std::memory_order_acquire); known != nullptr && values.empty()) {
    return *static_cast<const client::Kernel*>(known);
  }
  const std::lock_guard lock(loading_mutex());
  LoadedProgram& loaded = load(*entry.image, values);
  std::shared_ptr<client::Kernel>& kernel = loaded.kernels[entry.name];
  if (!kernel) {
    kernel = translate_errors([&] { return job().kernel(loaded.program, entry.name); });
  }
  if (values.empty()) {
    entry.kernel.store(kernel.get(), std::memory_order_release);
  }
  return *kernel;
}

const v1::ProgramBuilt& wait_for_build(client::Program& program, const context& owner) {
  const v1::ProgramBuilt& built = *translate_errors([&] { return &program.built(); });
  if (!built.succeeded()) {
    throw exception(owner, errc::build, built.log());
  }
  return built;
}

}  // namespace sycl::detail
