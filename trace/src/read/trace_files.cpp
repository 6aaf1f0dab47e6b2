#include "read/trace_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>

namespace takt {
namespace {

/// How LTTng begins each packet.
struct PacketHead {
  std::uint32_t magic;
  std::array<char, 28> stream;
  std::int64_t begins;
  std::int64_t ends;
  std::uint64_t content_bits;
  std::uint64_t bits;
  std::uint64_t number;
};

struct Extent {
  std::uintmax_t length = 0;      ///< Up to the end of the last whole packet.
  Duration whole_from = -kNever;  ///< Of the first packet, if there were earlier ones.
};

Extent extent_of(const fs::path& stream) {
  constexpr std::uint32_t kMagic = 0xc1fc1fc1;
  const std::uintmax_t size = fs::file_size(stream);
  std::ifstream file{stream, std::ios::binary};
  Extent extent;
  for (PacketHead head{}; file.seekg(static_cast<std::streamoff>(extent.length))
                              .read(reinterpret_cast<char*>(&head), sizeof head);) {
    if (head.magic != kMagic || head.bits / 8 < sizeof head || head.bits / 8 > size - extent.length) break;
    if (extent.length == 0 && head.number > 0)
      extent.whole_from = std::clamp(Duration{head.begins}, {}, kNever);
    extent.length += head.bits / 8;
  }
  return extent;
}

/// A flight recorder's saves overlap, so only the last is read.
fs::path last_save(const fs::path& folder, std::vector<std::string>& notes) {
  std::vector<std::string> saves = list_folder(folder);
  std::erase_if(saves, [](const std::string& name) {
    return !name.starts_with("miss-") && !name.starts_with("snapshot-");
  });
  if (saves.size() < 2) return folder;
  const std::string last = std::ranges::max(saves);
  notes.push_back(fmt::format("This is {}, the last of {} saves. Name another's folder to see that one.",
                              last, saves.size()));
  return folder / last;
}

}  // namespace

TraceFiles::TraceFiles(const fs::path& folder) {
  name = folder.string();
  try {
    if (fs::exists(folder) && !fs::is_directory(folder))
      throw Error{Error::Kind::input, name + ": that is a file, and a trace is a folder"};
    for (const auto& entry : fs::recursive_directory_iterator{last_save(folder, notes)}) {
      if (entry.path().filename() == "metadata" && entry.is_regular_file())
        traces_.push_back(entry.path().parent_path());
    }
    if (traces_.empty())
      throw Error{Error::Kind::input, name +
                                          ": there is no trace in it; record one with `takt run --trace`. A "
                                          "flight recorder saves only after a miss"};
    std::ranges::sort(traces_);
    for (fs::path& trace : traces_) trace = salvage(trace);
  } catch (const fs::filesystem_error& error) {
    throw Error{Error::Kind::input,
                fmt::format("{}: cannot read the trace: {}", name, error.code().message())};
  }
}

TraceFiles::~TraceFiles() {
  std::error_code ignored;
  if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
}

fs::path TraceFiles::salvage(const fs::path& trace) {
  std::map<fs::path, std::uintmax_t> lengths;
  std::uintmax_t cut = 0;
  for (const auto& entry : fs::directory_iterator{trace}) {
    const std::string file = entry.path().filename();
    if (!entry.is_regular_file() || file == "metadata" || file.starts_with('.')) continue;
    const Extent extent = extent_of(entry.path());
    lengths[entry.path()] = extent.length;
    cut += entry.file_size() - extent.length;
    whole_from = std::max(whole_from, extent.whole_from);
  }
  if (cut == 0) return trace;
  is_cut_off = true;
  notes.push_back(fmt::format(
      "The trace was cut off or damaged: {} bytes of it could not be read, so its counts are too low.", cut));
  if (scratch_.empty()) {
    std::string pattern = fs::temp_directory_path() / "takt-trace-XXXXXX";
    require(::mkdtemp(pattern.data()) != nullptr ? std::error_code{} : error_of(-1),
            "make a temporary folder");
    scratch_ = pattern;
  }
  fs::path copy = scratch_ / std::to_string(notes.size());
  fs::create_directory(copy);
  fs::copy_file(trace / "metadata", copy / "metadata");
  for (const auto& [stream, length] : lengths) {
    fs::copy_file(stream, copy / stream.filename());
    fs::permissions(copy / stream.filename(), fs::perms::owner_write, fs::perm_options::add);
    fs::resize_file(copy / stream.filename(), length);
  }
  return copy;
}

}  // namespace takt
