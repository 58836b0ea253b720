tandem_library(tandem_scheduler SOURCES
  allocations.cpp
  coherence.cpp
  dependencies.cpp
  pattern.cpp
  placement.cpp
  poison.cpp
  reach.cpp)
