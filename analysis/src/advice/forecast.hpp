#pragma once

#include <takt/advice.hpp>

namespace takt {

/// The steps that the forecasts of all servers of a set share. They take about a tenth of a second.
inline constexpr std::int64_t kForecastEffort = 24'000'000;

/// `Forecast::load` alone, which needs no sample of arrivals. The server must have a `load`.
double forecast_load(const TaskSet& set, const Plan& plan, std::size_t server);

/// `forecast` with a sample that ends after `step_count` steps. The server must have a `load`.
Forecast forecast_within(const TaskSet& set, const Plan& plan, std::size_t server, std::int64_t step_count);

}  // namespace takt
