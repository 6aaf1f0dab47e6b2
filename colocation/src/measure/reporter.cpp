#include "measure/reporter.hpp"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <bit>
#include <map>
#include <thread>

#include "host/topology.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "linux/thread.hpp"
#include "model/statistics.hpp"

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLine = 64;
constexpr std::size_t kPage = 4096;
constexpr std::size_t kMebibyte = std::size_t{1} << 20;
constexpr std::size_t kResident = 8 * kMebibyte;  ///< The part of the memory that the caches' probes use.
constexpr int kPasses = 6;

/// Beside the caller. proc_loadavg(5): the fourth field is "runnable/all".
double count_runnable() {
  const std::vector<std::string> fields = split(read_text("/proc/loadavg"));
  return fields.size() > 3 ? leading_number(fields[3]).value_or(1) - 1 : 0;
}

/// The milliseconds in which each disk had requests: the tenth figure in the kernel's
/// admin-guide/iostats.rst.
std::map<std::string, double> disk_times() {
  std::map<std::string, double> times;
  for (const std::string& line : split(read_text("/proc/diskstats"), '\n')) {
    if (const std::vector<std::string> fields = split(line); fields.size() > 12)
      times[fields[2]] = std::stod(fields[12]);
  }
  return times;
}

}  // namespace

std::size_t cache_size(const Hardware& hardware, std::size_t level) {
  constexpr std::array<std::size_t, 3> kUsual{32 << 10, 512 << 10, 4 << 20};
  return hardware.caches.at(level - 1) > 0 ? hardware.caches[level - 1] : kUsual[level - 1];
}

std::pair<Descriptor, int> loopback_socket() {
  Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (socket.get() < 0) throw Error{Error::Kind::machine, "cannot make a socket: " + error_of(-1).message()};
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  require(error_of(::bind(socket.get(), generic, size)), "use the loopback device");
  ::getsockname(socket.get(), generic, &size);
  require(error_of(::connect(socket.get(), generic, size)), "use the loopback device");
  return {std::move(socket), ntohs(address.sin_port)};
}

Reporter::Reporter(const Hardware& hardware, int core)
    : hardware_{hardware},
      core_{core},
      has_sibling_{!siblings_of(core).empty()},
      socket_{loopback_socket().first} {
  // Huge pages would leave the TLB's probe nothing to feel.
  const std::size_t size =
      kResident + std::clamp(3 * cache_size(hardware, 3), 32 * kMebibyte, 512 * kMebibyte);
  memory_.reserve(size);
  ::madvise(memory_.data() + (kPage - reinterpret_cast<std::uintptr_t>(memory_.data()) % kPage), kResident,
            MADV_NOHUGEPAGE);
  memory_.resize(size, 1);
}

/// In an order that no prefetcher follows.
void Reporter::sweep(std::size_t start, std::size_t bytes, std::size_t stride) {
  const std::size_t count = std::bit_floor(bytes / stride);
  std::uint64_t sum = 0;
  for (std::size_t i = 0, at = 0; i < count; ++i, at = (at + i) & (count - 1))
    sum += memory_[start + at * stride];
  sink_ = sum;
}

void Reporter::probe(Resource resource) {
  std::array<char, 512> block{};
  switch (resource) {
    case Resource::l1:
      return sweep(0, cache_size(hardware_, 1) / 2, kLine);
    case Resource::l2:
      return sweep(0, std::min(cache_size(hardware_, 2) / 2, kResident), kLine);
    case Resource::l3:
      return sweep(0, std::min(cache_size(hardware_, 3) / 2, kResident / 2), kLine);
    case Resource::tlb:
      return sweep(0, 512 * (kPage + kLine), kPage + kLine);
    case Resource::memory:
      stream_ = (stream_ + kMebibyte) % (memory_.size() - kResident - kMebibyte);
      return sweep(kResident + stream_, kMebibyte, kLine);
    case Resource::syscall:
      for (int i = 0; i < 50; ++i) ::syscall(SYS_getppid);
      return;
    case Resource::network:
      for (int i = 0; i < 8; ++i) {
        ::send(socket_.get(), block.data(), block.size(), 0);
        ::recv(socket_.get(), block.data(), block.size(), 0);
      }
      return;
    case Resource::smt: {
      // Independent sums, which keep a core's units as full as one thread can.
      std::array<std::uint64_t, 4> sums{sink_, 2, 3, 4};
      for (std::uint64_t i = 0; i < 20'000; ++i) {
        for (std::uint64_t& sum : sums) sum = std::rotl(sum, 7) + i;
      }
      sink_ = sums[0] ^ sums[1] ^ sums[2] ^ sums[3];
      return;
    }
    case Resource::cpu:
    case Resource::disk:
      return;
  }
}

std::array<double, kResources> Reporter::read() {
  std::array<double, kResources> reading{};
  const TimePoint began = Clock::now();
  const std::map<std::string, double> disks = disk_times();
  Thread{Thread::kSmallStack,
         [&] {
           std::ignore = set_affinity({&core_, 1});
           double busy = 0;
           for (std::size_t r = 0; r < kResources; ++r) {
             const auto resource = static_cast<Resource>(r);
             if (resource == Resource::disk || (resource == Resource::smt && !has_sibling_)) continue;
             probe(resource);
             std::vector<double> times;
             for (int pass = 0; pass < kPasses; ++pass) {
               std::this_thread::sleep_for(1ms);
               const TimePoint start = Clock::now();
               probe(resource);
               times.push_back(static_cast<double>((Clock::now() - start).count()));
               if (resource == Resource::cpu)
                 busy += std::min(count_runnable() / hardware_.cores, 1.0) / kPasses;
             }
             // A weak dose reaches only some passes, so this is the mean, without one that may have been
             // interrupted.
             std::ranges::sort(times);
             times.pop_back();
             for (const double time : times) reading[r] += time / static_cast<double>(times.size());
           }
           // An ordinary thread would share its core with those that are runnable.
           reading[static_cast<std::size_t>(Resource::cpu)] = 1 + busy;
         }}
      .join();
  // Timing a write tells nothing: beside other writes it often ends sooner, since it shares their journal
  // commit.
  double busiest = 0;
  for (const auto& [name, time] : disk_times())
    busiest = std::max(busiest, disks.contains(name) ? time - disks.at(name) : 0);
  reading[static_cast<std::size_t>(Resource::disk)] =
      1 + std::min(busiest / std::chrono::duration<double, std::milli>(Clock::now() - began).count(), 1.0);
  return reading;
}

}  // namespace takt::colocation
