#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace takt {

/// Rows of text in aligned columns. The first `text_columns` are flush left, and the rest flush right.
struct Table {
  std::size_t text_columns = 1;
  std::vector<std::vector<std::string>> rows{};
};

std::ostream& operator<<(std::ostream& out, const Table& table);

}  // namespace takt
