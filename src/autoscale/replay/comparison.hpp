#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "autoscale/replay/queue_model.hpp"
#include "base/report.hpp"
#include "base/table.hpp"

namespace burnish::autoscale {

struct Trial {
  std::string key;  // in JSON
  std::string title;
  std::string setting;
  Score score;
};

/// Over the scored intervals outside bursts and gaps. Errors are of the load one horizon ahead, as shares of it all.
struct Accuracy {
  double error = 0;
  double last_value_error = 0;
  double lstm_share = 0;  // of the forecasts; the rest were the simple one's
};

/// Several scalers on the same demand.
struct Comparison {
  Service service;
  Stage stage;
  std::vector<float> loads;  // of the scored intervals, with NaN in gaps
  Accuracy accuracy;
  std::vector<Trial> trials;

  /// Scores the last `seconds` of the demand, and learns only from what comes before. `scalers` are more to try, by
  /// the names that policy::make_scaler() takes. Throws InputError if either part is too short.
  Comparison(const Demand& demand, const Service& scaled, double seconds, const std::vector<std::string>& scalers);

  const Trial& trial(std::string_view key) const;
  /// The share of replica-hours saved, against HPA at its best.
  double saving(const Trial& trial) const;

  nlohmann::json json(int64_t gpus_per_replica) const;
  Table table(int64_t gpus_per_replica) const;
  /// On the forecast, the gaps, and what makes the savings misleading.
  std::string remarks() const;
  Report report(const std::string& subject, int64_t gpus_per_replica) const;
};

}  // namespace burnish::autoscale
