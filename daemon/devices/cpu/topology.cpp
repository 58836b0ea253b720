#include "daemon/devices/cpu/topology.hpp"

#include <hwloc.h>

#include <memory>

#include "support/error.hpp"

namespace tandem::daemon {
namespace {

std::uint32_t ancestor_index(hwloc_topology_t topology, hwloc_obj_t thread, hwloc_obj_type_t type) {
  const hwloc_obj* ancestor = hwloc_get_ancestor_obj_by_type(topology, type, thread);
  return ancestor != nullptr ? ancestor->logical_index : 0;
}

/// hwloc notes the processor's name on its package, or on the machine if it finds no package.
std::string inherited_info(hwloc_obj_t object, const char* name) {
  for (; object != nullptr; object = object->parent) {
    if (const char* value = hwloc_obj_get_info_by_name(object, name)) {
      std::string text = value;
      return text.erase(text.find_last_not_of(' ') + 1);
    }
  }
  return "unknown";
}

}  // namespace

Machine read_topology(const std::string& synthetic) {
  hwloc_topology_t topology = nullptr;
  support::check_errno(hwloc_topology_init(&topology), "cannot start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
  support::check_errno(synthetic.empty()
                           ? hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                                                    HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING)
                           : hwloc_topology_set_synthetic(topology, synthetic.c_str()),
                       "cannot configure hwloc");
  support::check_errno(hwloc_topology_load(topology), "cannot read the machine's topology");

  hwloc_obj_t first = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
  Machine machine{.processors = {},
                  .model = inherited_info(first, "CPUModel"),
                  .vendor = inherited_info(first, "CPUVendor"),
                  .memory_bytes = hwloc_get_root_obj(topology)->total_memory};
  for (hwloc_obj_t above = first; above != nullptr; above = above->parent) {
    if (hwloc_obj_type_is_dcache(above->type) != 0) {
      machine.cache_bytes = above->attr->cache.size * hwloc_get_nbobjs_by_depth(topology, above->depth);
    }
  }
  for (hwloc_obj_t thread = first; thread != nullptr; thread = thread->next_cousin) {
    machine.processors.push_back(
        {thread->os_index,
         {ancestor_index(topology, thread, HWLOC_OBJ_PACKAGE),
          static_cast<std::uint32_t>(hwloc_bitmap_first(thread->nodeset)),
          ancestor_index(topology, thread, HWLOC_OBJ_L3CACHE), ancestor_index(topology, thread, HWLOC_OBJ_CORE)}});
  }
  return machine;
}

}  // namespace tandem::daemon
