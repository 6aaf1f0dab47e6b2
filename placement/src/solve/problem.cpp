#include "solve/problem.hpp"

#include <algorithm>
#include <cmath>

#include "names.hpp"
#include "speed.hpp"

namespace takt::placement {
namespace {

constexpr std::size_t kEndless = std::size_t{1} << 61;

Amount amount_of(double cores, std::size_t memory) {
  return {std::llround(cores * 1000), static_cast<std::int64_t>(std::min(memory, kEndless))};
}

}  // namespace

Problem::Problem(const Cluster& given, const PlaceOptions& options)
    : cluster{given}, is_proportional{options.is_proportional} {
  for (const Host& host : cluster.hosts) add_host(host);
  // The items point into these.
  std::size_t speeds = 0;
  std::size_t sizes = 0;
  for (const Job& job : cluster.jobs) {
    speeds += job.gpus > 0 && job.speed.empty() ? types.size() : job.speed.size() + 1;
    sizes += job.scaling.size();
  }
  speeds_.reserve(speeds);
  options_.reserve(sizes);
  items.reserve(cluster.jobs.size());
  for (const Job& job : cluster.jobs) add_job(job);
  if (options.from != nullptr) recall(*options.from);
}

void Problem::add_host(const Host& host) {
  const auto index = static_cast<std::uint32_t>(machines.size());
  Machine& machine = machines.emplace_back(
      Machine{amount_of(host.cores, host.memory.value_or(kEndless)), 0, static_cast<Spot>(pools.size())});
  const auto add_pool = [&](const std::string& name, int count) {
    const auto type = static_cast<std::uint32_t>(std::ranges::find(types, name) - types.begin());
    if (type == types.size()) types.push_back(name);
    pools_of_type.resize(types.size());
    pools_of_type[type].push_back(static_cast<Spot>(pools.size()));
    pools.push_back({index, type, count, machine.gpus});
    machine.gpus += count;
  };
  add_pool("", 0);
  for (const auto& [name, count] : host.gpus) {
    if (count > 0) add_pool(name, count);
  }
  machine.end_pool = static_cast<Spot>(pools.size());
}

std::uint32_t Problem::group_of(const std::vector<std::string>& names) {
  if (names.empty()) return 0;
  const bool is_first = named_.empty();
  for (std::uint32_t index = 0; is_first && index < machines.size(); ++index) {
    named_[cluster.hosts[index].name].push_back(index);
    for (const std::string& label : cluster.hosts[index].labels) named_[label].push_back(index);
  }
  const auto [entry, is_new] = group_numbers_.try_emplace(names, static_cast<std::uint32_t>(groups_.size()));
  if (!is_new) return entry->second;
  std::vector<bool>& members = groups_.emplace_back(machines.size());
  for (const std::string& name : names) {
    for (const std::uint32_t host : named_[name]) members[host] = true;
  }
  return entry->second;
}

void Problem::add_job(const Job& job) {
  const double hours = std::chrono::duration<double>(job.waited) / std::chrono::hours{1};
  Item& item = items.emplace_back(Item{.amount = amount_of(job.tasks ? 0 : job.cores, job.memory),
                                       .gpus = job.gpus,
                                       .is_real_time = job.tasks.has_value(),
                                       .weight = job.priority * (job.tasks                   ? 1e6
                                                                 : job.kind == Kind::service ? 1e3
                                                                                             : 1),
                                       .waiting = std::min(hours / 10, 10.0),
                                       .staying = job.move_cost,
                                       .pressure = job.pressure,
                                       .sensitivity = job.priority * job.sensitivity,
                                       .allowed = group_of(job.hosts),
                                       .preferred = group_of(job.prefer)});
  add_speeds(job, item);
  add_options(job, item);
  for (const auto& [type, speed] : item.speeds)
    item.most =
        std::max(item.most, item.weight * (speed + item.waiting + (item.preferred != 0 ? kPreference : 0)));
}

void Problem::add_speeds(const Job& job, Item& item) {
  const std::size_t first = speeds_.size();
  if (job.gpus == 0) speeds_.emplace_back(0, 1);
  for (std::uint32_t type = 1; job.gpus > 0 && type < types.size(); ++type) {
    if (const double speed = relative_speed(job, types[type]); speed > 0) speeds_.emplace_back(type, speed);
  }
  item.speeds = std::span{speeds_}.subspan(first);
}

void Problem::add_options(const Job& job, Item& item) {
  if (job.scaling.empty()) return;
  std::vector<Size> sizes = job.scaling;
  std::ranges::sort(sizes, {}, [](const Size& size) { return std::pair{size.cores, size.memory}; });
  const double best = std::ranges::max(sizes, {}, &Size::speed).speed;
  const std::size_t first = options_.size();
  for (const Size& size : sizes) {
    const Option option{amount_of(size.cores, size.memory), size.speed / best};
    const auto beats_it = [&](const Option& other) {
      return other.amount.fits_in(option.amount) && other.speed >= option.speed;
    };
    if (std::ranges::none_of(std::span{options_}.subspan(first), beats_it)) options_.push_back(option);
  }
  const std::span own = std::span{options_}.subspan(first);
  std::ranges::stable_sort(own, {}, &Option::speed);
  item.options = own;
}

void Problem::recall(const Placement& from) {
  NameIndex hosts{machines.size()};
  for (const Host& host : cluster.hosts) hosts.add(host.name);
  NameIndex jobs{from.jobs.size()};
  for (const Assignment& assignment : from.jobs) jobs.add(assignment.job);
  for (std::size_t job = 0; job < items.size(); ++job) {
    const std::optional<std::size_t> found = jobs.find(cluster.jobs[job].name);
    if (!found) continue;
    Item& item = items[job];
    const Assignment& before = *(item.before = &from.jobs[*found]);
    const std::optional<std::size_t> host = before.host ? hosts.find(*before.host) : std::nullopt;
    if (!host) continue;
    for (Spot spot = machines[*host].first_pool; spot < machines[*host].end_pool && item.previous == kNowhere;
         ++spot) {
      if ((before.gpu_type.empty() || before.gpu_type == types[pools[spot].type]) && value(job, spot) > 0)
        item.previous = spot;
    }
    if (item.previous != kNowhere) item.most = std::max(item.most, value(job, item.previous));
  }
}

double Problem::speed_on(std::size_t job, std::uint32_t type) const {
  for (const auto& [own, speed] : items[job].speeds) {
    if (own == type) return speed;
  }
  return 0;
}

double Problem::value(std::size_t job, Spot spot) const {
  const Item& item = items[job];
  const Pool& pool = pools[spot];
  const double speed = speed_on(job, pool.type);
  if (speed == 0 || !is_in(item.allowed, pool.host)) return 0;
  const bool is_preferred = item.preferred != 0 && is_in(item.preferred, pool.host);
  return item.weight * (speed + item.waiting + (is_preferred ? kPreference : 0) +
                        (spot == item.previous ? item.staying : 0));
}

Option Problem::floor(std::size_t job, std::uint32_t host) const {
  const Item& item = items[job];
  if (item.options.empty()) return {item.amount};
  const Machine& machine = machines[host];
  const Amount share =
      item.gpus == 0 || machine.gpus < item.gpus
          ? Amount{item.amount.cores, item.amount.memory > 0 ? item.amount.memory : INT64_MAX}
          : Amount{machine.amount.cores * item.gpus / machine.gpus,
                   machine.amount.memory / machine.gpus * item.gpus};
  const Option* best = &item.options.front();
  for (const Option& option : item.options) {
    if (option.amount.fits_in(share) && (option.speed > best->speed || !best->amount.fits_in(share)))
      best = &option;
  }
  return *best;
}

}  // namespace takt::placement
