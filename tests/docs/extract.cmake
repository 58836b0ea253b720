# cmake -DPAGE=FILE -DSTEM=PATH -P extract.cmake: joins the page's cpp blocks into STEM.cpp, and its text blocks into
# STEM.text.
foreach(language cpp text)
  file(READ ${PAGE} rest)
  set(blocks "")
  while(rest MATCHES "```${language}\n([^`]*)```(.*)")
    string(APPEND blocks "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  if(blocks STREQUAL "")
    message(FATAL_ERROR "${PAGE} has no ${language} block")
  endif()
  file(WRITE ${STEM}.${language} "${blocks}")
endforeach()
