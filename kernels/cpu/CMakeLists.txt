tandem_library(tandem_cpu_codegen
  SOURCES
    access_groups.cpp barriers.cpp body.cpp building.cpp cost.cpp division.cpp elementwise.cpp entry.cpp flat_ids.cpp
    flow.cpp generate.cpp guess.cpp in_step.cpp interior.cpp masked_accesses.cpp min_max.cpp narrow.cpp outputs.cpp per_lane.cpp
    plan.cpp prepare.cpp private_arrays.cpp processor.cpp shapes.cpp shuffles.cpp tables.cpp tile_values.cpp
    unroll.cpp vector_block.cpp vector_memory.cpp vectorise.cpp wide_indices.cpp wide_masks.cpp
  PRIVATE tandem_portable tandem_translation)
