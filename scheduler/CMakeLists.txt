tandem_library(tandem_scheduler SOURCES
  allocations.cpp
  chain_plan.cpp
  coherence.cpp
  dependencies.cpp
  formulas/conditions.cpp
  formulas/domain.cpp
  formulas/estimate.cpp
  formulas/evaluator.cpp
  formulas/outline.cpp
  pattern.cpp
  placement.cpp
  poison.cpp
  reach.cpp)

tandem_library(tandem_fair_share SOURCES fair_share.cpp fair_share_gpu.cpp)
