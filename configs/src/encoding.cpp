#include "encoding.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/format.h>

#include <algorithm>

#include <takt/error.hpp>

namespace takt {
namespace {

using ByteOrder = boost::endian::order;

constexpr char32_t kByteOrderMark = 0xfeff;

/// The position after the last character of `text`.
Position find_end_position(std::string_view text) {
  Position position;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] == '\n' || (text[index] == '\r' && text.substr(index, 2) != "\r\n")) {
      position = {position.line + 1, 1};
    } else if (boost::locale::utf::utf_traits<char>::is_lead(text[index])) {
      ++position.column;
    }
  }
  return position;
}

template <class CodeUnit>
std::string convert_to_utf8(std::string_view bytes, ByteOrder order, std::string_view origin) {
  namespace utf = boost::locale::utf;
  std::vector<CodeUnit> units(bytes.size() / sizeof(CodeUnit));
  std::ranges::copy(bytes.substr(0, units.size() * sizeof(CodeUnit)), reinterpret_cast<char*>(units.data()));
  for (CodeUnit& unit : units) boost::endian::conditional_reverse_inplace(unit, order, ByteOrder::native);

  std::string text;
  text.reserve(units.size());
  const auto fail = [&](const std::string& cause) {
    throw Error{Error::Kind::input,
                locate(origin, find_end_position(text),
                       fmt::format("the file is not valid UTF-{} ({}); save it with the encoding UTF-8",
                                   8 * sizeof(CodeUnit), cause))};
  };
  for (auto next = units.cbegin(); next != units.cend();) {
    const auto first = next;
    const utf::code_point character = utf::utf_traits<CodeUnit>::decode(next, units.cend());
    if (character == utf::illegal || character == utf::incomplete)
      fail(fmt::format("{} {:#04x}", sizeof(CodeUnit) == 1 ? "byte" : "code unit", *first));
    if (character != kByteOrderMark || first != units.cbegin())
      utf::utf_traits<char>::encode(character, std::back_inserter(text));
  }
  if (bytes.size() % sizeof(CodeUnit) != 0) fail("it ends within a code unit");
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view origin, std::size_t max_size) {
  using namespace std::string_view_literals;
  if (bytes.size() > max_size) {
    throw Error{Error::Kind::input,
                fmt::format("{}: the file is larger than the limit of {} MiB", origin, max_size >> 20)};
  }
  // Without a byte order mark, the first character is ASCII.
  const std::string_view after_first = bytes.substr(std::min<std::size_t>(bytes.size(), 1));
  if (bytes.starts_with("\0\0"sv)) return convert_to_utf8<std::uint32_t>(bytes, ByteOrder::big, origin);
  if (bytes.starts_with("\xff\xfe\0\0"sv) || after_first.starts_with("\0\0\0"sv))
    return convert_to_utf8<std::uint32_t>(bytes, ByteOrder::little, origin);
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0'))
    return convert_to_utf8<std::uint16_t>(bytes, ByteOrder::big, origin);
  if (bytes.starts_with("\xff\xfe") || after_first.starts_with('\0'))
    return convert_to_utf8<std::uint16_t>(bytes, ByteOrder::little, origin);
  return convert_to_utf8<std::uint8_t>(bytes, ByteOrder::native, origin);
}

}  // namespace takt
