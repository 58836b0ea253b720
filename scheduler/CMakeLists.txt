tandem_library(tandem_scheduler SOURCES
  allocations.cpp
  chain_plan.cpp
  coherence.cpp
  dependencies.cpp
  pattern.cpp
  placement.cpp
  poison.cpp
  reach.cpp)

tandem_library(tandem_fair_share SOURCES fair_share.cpp fair_share_gpu.cpp)
