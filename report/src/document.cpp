#include "document.hpp"

#include <kDrawingScript.hpp>
#include <kPageHead.hpp>
#include <kPageStyle.hpp>

namespace takt {
namespace {

/// Inside a script element only "<" can end the text or open a comment, and JSON can spell it otherwise.
std::string as_script_text(const std::string& json) {
  std::string text;
  text.reserve(json.size());
  for (const char& c : json) text += c == '<' ? std::string_view{"\\u003c"} : std::string_view{&c, 1};
  return text;
}

}  // namespace

std::string document(const std::string& markup, const Json& data, const std::string& script) {
  return kPageHead + markup + "<style>\n" + kPageStyle +
         "</style>\n<script type=\"application/json\" id=\"data\">" + as_script_text(dump(data, -1)) +
         "</script>\n<script>\n" + kDrawingScript + script + "</script>\n";
}

}  // namespace takt
