#include "device/layer_directory.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include <cstdio>
#include <fstream>
#include <set>

#include "layer/interface.hpp"
#include "linux/procfs.hpp"

asm(".pushsection .rodata\n"
    "takt_layer_begin:\n"
    ".incbin \"" TAKT_LAYER_FILE
    "\"\n"
    "takt_layer_end:\n"
    ".incbin \"" TAKT_PRELOAD_FILE
    "\"\n"
    "takt_preload_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char takt_layer_begin[];
extern "C" [[gnu::visibility("hidden")]] const char takt_layer_end[];
extern "C" [[gnu::visibility("hidden")]] const char takt_preload_end[];

namespace takt::gpu {
namespace {

/// Calls `visit(symbol, name)` for each symbol that a shared library defines for others.
template <class Visit>
void for_each_export(std::span<char> library, Visit visit) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(library.data());
  if (library.size() < sizeof header || header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) > library.size())
    return;
  const std::span sections{reinterpret_cast<const Elf64_Shdr*>(library.data() + header.e_shoff),
                           header.e_shnum};
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM) continue;
    const char* names = library.data() + sections[section.sh_link].sh_offset;
    for (Elf64_Sym& symbol : std::span{reinterpret_cast<Elf64_Sym*>(library.data() + section.sh_offset),
                                       section.sh_size / sizeof(Elf64_Sym)}) {
      if (symbol.st_shndx != SHN_UNDEF) visit(symbol, std::string_view{names + symbol.st_name});
    }
  }
}

/// Programs look a call up by name to learn whether the driver has it, so the layer exports only those that
/// it has.
std::string make_layer_image(const fs::path& driver_path) {
  const Descriptor file = Descriptor::open(driver_path, O_RDONLY);
  require(error_of(file.get()), "read " + driver_path.string());
  const std::size_t size = fs::file_size(driver_path);
  void* driver = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  require(error_of(driver == MAP_FAILED ? -1 : 0), "read " + driver_path.string());
  std::set<std::string, std::less<>> driver_names;
  for_each_export({static_cast<char*>(driver), size},
                  [&](const Elf64_Sym& /*symbol*/, std::string_view name) { driver_names.emplace(name); });
  ::munmap(driver, size);
  if (!driver_names.contains("cuInit"))
    throw Error{Error::Kind::machine,
                "cannot load NVIDIA's driver: " + driver_path.string() + " exports no cuInit"};
  std::string image{takt_layer_begin, takt_layer_end};
  for_each_export(image, [&](Elf64_Sym& symbol, std::string_view name) {
    if (!driver_names.contains(name)) symbol.st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
  });
  return image;
}

/// The dynamic loader must be able to map code from it, and splits or expands its variables at some
/// characters.
fs::path choose_parent_directory() {
  std::error_code ignored;
  for (const fs::path& candidate :
       {fs::temp_directory_path(ignored), fs::path{"/tmp"}, fs::path{"/var/tmp"}, fs::path{"/dev/shm"}}) {
    struct statvfs status{};
    if (::statvfs(candidate.c_str(), &status) == 0 && (status.f_flag & ST_NOEXEC) == 0 &&
        ::access(candidate.c_str(), W_OK) == 0 &&
        fs::absolute(candidate).string().find_first_of(":;$ ") == std::string::npos)
      return fs::absolute(candidate);
  }
  throw Error{Error::Kind::machine,
              "cannot load takt's CUDA layer: TMPDIR, /tmp, /var/tmp and /dev/shm are read-only or mounted "
              "noexec; set "
              "TMPDIR to a directory that is neither, with no space, ':', ';' or '$' in its path"};
}

void write_library(const fs::path& path, std::string_view image) {
  const bool is_written = static_cast<bool>((std::ofstream{path, std::ios::binary} << image).flush());
  const std::error_code error = error_of(is_written ? 0 : -1);
  require(error, "write " + path.string());
}

/// The dynamic loader is asked, since a driver that has been loaded can't be put behind the layer any more.
fs::path find_driver() {
  if (const char* known = ::secure_getenv(layer::kDriverVariable)) return known;
  constexpr std::string_view kStart = "\tlibcuda.so.1 => ";
  for (const std::string& line :
       split(capture_command_output("LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=libcuda.so.1 /bin/sh 2>/dev/null")
                 .value_or(""),
             '\n')) {
    if (const std::size_t end = line.rfind(" (0x"); line.starts_with(kStart) && end != std::string::npos)
      return fs::absolute(line.substr(kStart.size(), end - kStart.size()));
  }
  throw Error{Error::Kind::machine, "cannot load NVIDIA's driver: there is no libcuda.so.1"};
}

}  // namespace

std::optional<std::string> capture_command_output(const std::string& command) {
  std::FILE* pipe = ::popen(command.c_str(), "re");
  if (pipe == nullptr) return std::nullopt;
  std::string text;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) text += static_cast<char>(byte);
  return ::pclose(pipe) == 0 ? std::optional{text} : std::nullopt;
}

LayerDirectory::LayerDirectory() : driver_{find_driver()} {
  path_ = unused_path(choose_parent_directory(), "takt-cuda-");
  janitor_.emplace("", std::span<const Descriptor>{}).make_folder("layer", 0, path_);
  janitor_->seal();
  const fs::path file = path_ / "libcuda.so.1";
  write_library(file, make_layer_image(driver_));
  write_library(path_ / layer::kPreloadName, {takt_layer_end, takt_preload_end});
  fs::create_symlink(file, path_ / "libcuda.so");
  fs::create_symlink(driver_, path_ / layer::kDriverName);
  // For a program that changes its user.
  fs::permissions(path_, fs::perms::owner_all | fs::perms::group_exec | fs::perms::others_exec);
}

}  // namespace takt::gpu
