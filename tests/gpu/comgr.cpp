#include "tests/gpu/comgr.hpp"

#include <amd_comgr.h>

#include <functional>
#include <stdexcept>

namespace tandem::test {
namespace {

constexpr std::string_view isa_prefix = "amdgcn-amd-amdhsa--";

void check(amd_comgr_status_t status, const std::string& subject) {
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    throw std::runtime_error("comgr cannot read " + subject);
  }
}

std::string text_from(const std::function<amd_comgr_status_t(std::size_t*, char*)>& get) {
  std::size_t bytes = 0;
  check(get(&bytes, nullptr), "a text's length");
  std::vector<char> text(bytes + 1);
  check(get(&bytes, text.data()), "a text");
  return text.data();
}

class Metadata {
 public:
  explicit Metadata(const std::function<amd_comgr_status_t(amd_comgr_metadata_node_t*)>& get, const std::string& name) {
    check(get(&node_), name);
  }
  Metadata(const Metadata&) = delete;
  ~Metadata() { amd_comgr_destroy_metadata(node_); }

  [[nodiscard]] Metadata field(const char* key) const {
    return Metadata(std::bind_front(amd_comgr_metadata_lookup, node_, key), key);
  }
  [[nodiscard]] Metadata element(std::size_t index) const {
    return Metadata(std::bind_front(amd_comgr_index_list_metadata, node_, index), "a list's element");
  }
  [[nodiscard]] std::size_t size() const {
    std::size_t count = 0;
    check(amd_comgr_get_metadata_list_size(node_, &count), "a list");
    return count;
  }
  [[nodiscard]] std::string text() const { return text_from(std::bind_front(amd_comgr_get_metadata_string, node_)); }
  [[nodiscard]] std::uint64_t number(const char* key) const { return std::stoull(field(key).text()); }

 private:
  amd_comgr_metadata_node_t node_{};
};

bool knows(const std::string& architecture) {
  std::size_t count = 0;
  check(amd_comgr_get_isa_count(&count), "its targets");
  for (const char* name = nullptr; count > 0;) {
    check(amd_comgr_get_isa_name(--count, &name), "its targets");
    if (name + isa_prefix.size() == architecture) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<CodeObject> read_with_comgr(const std::string& image, const std::string& architecture) {
  if (!knows(architecture)) {
    return std::nullopt;
  }
  amd_comgr_data_t data{};
  check(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data), "anything");
  check(amd_comgr_set_data(data, image.size(), image.data()), "the image");
  CodeObject object;
  object.target = text_from(std::bind_front(amd_comgr_get_data_isa_name, data)).substr(isa_prefix.size());
  {
    const Metadata root(std::bind_front(amd_comgr_get_data_metadata, data), "the metadata");
    const Metadata kernel = root.field("amdhsa.kernels").element(0);
    object.kernel = kernel.field(".name").text();
    object.max_group_size = kernel.number(".max_flat_workgroup_size");
    object.local_bytes = kernel.number(".group_segment_fixed_size");
    object.scratch_bytes = kernel.number(".private_segment_fixed_size");
    object.wave_size = kernel.number(".wavefront_size");
    const Metadata parameters = kernel.field(".args");
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (const Metadata parameter = parameters.element(index); parameter.field(".value_kind").text() == "by_value") {
        object.parameter_bytes.push_back(parameter.number(".size"));
      }
    }
    amd_comgr_symbol_t descriptor{};
    check(amd_comgr_symbol_lookup(data, kernel.field(".symbol").text().c_str(), &descriptor), "the descriptor");
  }
  amd_comgr_release_data(data);
  return object;
}

}  // namespace tandem::test
