#include "mcap.hpp"

#include <bit>

namespace takt::mcap {
namespace {

static_assert(std::endian::native == std::endian::little);

enum Opcode : std::uint8_t {
  kHeader = 1,
  kFooter = 2,
  kSchema = 3,
  kChannel = 4,
  kMessage = 5,
  kDataEnd = 15
};

constexpr std::string_view kMagic{"\x89MCAP0\r\n"};

/// Bytes with no length before them, which run to the end of the record.
struct Rest {
  std::string_view bytes;
};

template <std::integral Number>
void add(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void add(std::string& out, Rest rest) { out += rest.bytes; }

void add(std::string& out, std::string_view text) {
  add(out, static_cast<std::uint32_t>(text.size()));
  out += text;
}

template <class... Fields>
void add_record(std::string& out, Opcode opcode, const Fields&... fields) {
  out += static_cast<char>(opcode);
  add(out, std::uint64_t{0});
  const std::size_t start = out.size();
  (add(out, fields), ...);
  const std::uint64_t length = out.size() - start;
  std::memcpy(&out[start - sizeof length], &length, sizeof length);
}

}  // namespace

void begin(std::string& out) {
  out += kMagic;
  add_record(out, kHeader, std::string_view{}, std::string_view{"takt"});
}

void add_channel(std::string& out, std::uint16_t id, const TopicSpec& topic) {
  const std::uint16_t schema = topic.schema_encoding.empty() ? 0 : id;
  if (schema != 0) add_record(out, kSchema, schema, topic.schema_name, topic.schema_encoding, topic.schema);
  add_record(out, kChannel, id, schema, topic.name, topic.encoding, std::uint32_t{0});
}

void add_message(std::string& out, std::uint16_t channel, std::uint32_t sequence, Duration since_1970,
                 std::string_view data) {
  add_record(out, kMessage, channel, sequence, since_1970.count(), since_1970.count(), Rest{data});
}

void end(std::string& out) {
  add_record(out, kDataEnd, std::uint32_t{0});
  add_record(out, kFooter, std::uint64_t{0}, std::uint64_t{0}, std::uint32_t{0});
  out += kMagic;
}

}  // namespace takt::mcap
