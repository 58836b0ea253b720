tandem_library(tandem_scheduler SOURCES allocations.cpp coherence.cpp dependencies.cpp placement.cpp poison.cpp
  reach.cpp)
