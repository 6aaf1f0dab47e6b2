takt_module(report analysis_text.cpp blocking.cpp html.cpp json.cpp report_text.cpp table.cpp)
takt_embed(takt_report kPageMarkup src/page/page.html)
takt_embed(takt_report kPageStyle src/page/page.css)
takt_embed(takt_report kPageScript src/page/page.js)
takt_embed(takt_report kTimelineScript src/page/timeline.js)
target_link_libraries(takt_report
  PUBLIC takt::analysis PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
