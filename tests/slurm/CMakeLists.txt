# These need no Slurm. cluster_test.py, which does, is run by ./dev slurm.
foreach(suite step_test sweep_test)
  add_test(NAME slurm_${suite} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}.py)
  set_tests_properties(slurm_${suite} PROPERTIES
    ENVIRONMENT "TANDEM_BUILD=${PROJECT_BINARY_DIR};TANDEM_SANITIZE=${TANDEM_SANITIZE}" TIMEOUT 600)
endforeach()
