add_subdirectory(core)
add_subdirectory(sycl)
add_subdirectory(driver)
add_subdirectory(cli)
