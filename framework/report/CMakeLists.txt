tactus_layer(report USES checkpoint config LINKS tactus::simdutf)
tactus_compile_alone(plotly.cpp)

# ./run names the file. It is optional, as in the offline build.
find_file(PLOTLY_JS plotly.min.js HINTS ENV TACTUS_PLOTLY PATH_SUFFIXES share/plotly
          DOC "plotly.js, for the plots of reports")
if(PLOTLY_JS)
  set_source_files_properties(plotly.cpp PROPERTIES
    COMPILE_DEFINITIONS TACTUS_PLOTLY_JS="${PLOTLY_JS}" OBJECT_DEPENDS ${PLOTLY_JS})
else()
  message(STATUS "Reports will have no plots, because PLOTLY_JS names no plotly.min.js")
endif()

# The page becomes one string in the program.
set(scripts page/elements.js page/plots.js page/runs_table.js page/attachments.js page/page.js
            page/refresh.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  page/page.css page/page.html ${scripts})
set(script "")
foreach(file ${scripts})
  file(READ ${file} text)
  string(APPEND script "${text}\n")
endforeach()
file(READ page/page.css style)
file(READ page/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT report_page.h @ONLY CONTENT [[
#pragma once
inline constexpr const char* kReportPage = R"page(@page@)page";
]])
target_include_directories(tactus_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
