tandem_library(tandem_scheduler SOURCES
  allocations.cpp
  balancing/coordinator.cpp
  balancing/dealer.cpp
  balancing/division.cpp
  balancing/estimator.cpp
  balancing/forecast.cpp
  balancing/habits.cpp
  balancing/lineup.cpp
  balancing/logistics.cpp
  balancing/placement.cpp
  balancing/plan.cpp
  balancing/residency.cpp
  balancing/speeds.cpp
  balancing/task.cpp
  balancing/urgency.cpp
  chain_plan.cpp
  coherence.cpp
  dependencies.cpp
  formulas/approximation.cpp
  formulas/conditions.cpp
  formulas/domain.cpp
  formulas/evaluator.cpp
  formulas/outline.cpp
  pattern.cpp
  poison.cpp
  reach.cpp)

tandem_library(tandem_fair_share SOURCES fair_share.cpp fair_share_gpu.cpp)

tandem_library(tandem_simulator
  SOURCES simulator/heft.cpp simulator/scenarios.cpp simulator/simulator.cpp
  PUBLIC tandem_scheduler)
