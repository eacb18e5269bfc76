# Fails if one of a layer's `files` includes a header of Tactus that is not among the `visible`.
# tactus_layer() writes the script that sets those.
cmake_minimum_required(VERSION 3.29)

foreach(file ${files})
  file(STRINGS ${file} lines REGEX "^#include ")
  foreach(line ${lines})
    if(line MATCHES "<(ATen|c10|torch)/" AND NOT may_use_torch)
      message(SEND_ERROR "${file}: the layer ${layer} must do without LibTorch")
    elseif(line MATCHES "\"(.*)\"")
      foreach(header ${root}/include/${CMAKE_MATCH_1} ${root}/framework/${CMAKE_MATCH_1})
        if(EXISTS ${header} AND NOT header IN_LIST visible)
          message(SEND_ERROR "${file}: ${CMAKE_MATCH_1} is of no layer that ${layer} uses")
        endif()
      endforeach()
    endif()
  endforeach()
endforeach()
