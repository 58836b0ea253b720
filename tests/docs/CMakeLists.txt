# The code on docs/PAGE.md is one program, which must print what the page says it does, locally and over TLS.
function(add_page_test page)
  set(source ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${page})
  add_custom_command(
    OUTPUT ${stem}.cpp ${stem}.text
    COMMAND ${CMAKE_COMMAND} -DPAGE=${source} -DSTEM=${stem} -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
    DEPENDS ${source} extract.cmake
    VERBATIM)
  tandem_sycl_program(${page}_page SOURCES ${stem}.cpp OPTIONS -O0 FOLDER ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(${page}_page with-daemon tandemd tandem)
  set(compare bash -o pipefail -c [["$0" | diff "$1" -]] $<TARGET_FILE:${page}_page> ${stem}.text)
  add_test(NAME ${page}_page COMMAND with-daemon ${compare})
  add_test(NAME ${page}_page_tls COMMAND with-daemon --tls ${compare})
endfunction()

add_page_test(cuda)
add_page_test(extensions)
add_page_test(tutorial)
