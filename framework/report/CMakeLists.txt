tactus_layer(report
  SOURCES report.cpp run_curves.cpp series.cpp
  HIDES tactus_checkpoint tactus_config)

# The page becomes one string in the program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  page/page.css page/page.html page/page.js page/plot.js)
file(READ page/page.css style)
file(READ page/plot.js plot_script)
file(READ page/page.js page_script)
file(READ page/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT report_page.h @ONLY CONTENT [[
#pragma once
inline constexpr const char* kReportPage = R"page(@page@)page";
]])
target_include_directories(tactus_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
