#include "linux/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace takt {

Descriptor Descriptor::open(const fs::path& path, int flags) {
  return Descriptor{::open(path.c_str(), flags | O_CLOEXEC)};
}

std::error_code error_of(long result) noexcept {
  return result < 0 ? std::error_code{errno, std::generic_category()} : std::error_code{};
}

void require(std::error_code error, const std::string& action) {
  if (error) throw Error{Error::Kind::machine, "cannot " + action + ": " + error.message()};
}

std::string read_text(const fs::path& path) {
  const Descriptor file = Descriptor::open(path, O_RDONLY);
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; file && (size = ::read(file.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), static_cast<std::size_t>(size));
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::error_code write_text(const fs::path& path, std::string_view text) {
  const Descriptor file = Descriptor::open(path, O_WRONLY);
  return error_of(file ? ::write(file.get(), text.data(), text.size()) : -1);
}

std::vector<std::string> list_folder(const fs::path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry{path, error}; entry != fs::directory_iterator{}; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

bool is_there(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

std::optional<int> leading_number(std::string_view text) {
  int value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc{} ? std::optional{value} : std::nullopt;
}

}  // namespace takt
