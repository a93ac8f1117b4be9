#pragma once

// The options that `simulate`, `calibrate`, `capacity` and `design` share.

#include <set>

#include "cli/options.hpp"
#include "simulate/calibrate/calibration.hpp"
#include "simulate/deployment.hpp"

namespace burnish::cli {

/// A replica's settings, and the calibration to go with them.
class EngineOptions {
 public:
  std::vector<Option> options();
  simulate::Settings settings() const;
  std::set<const simulate::Flag*> given() const;
  simulate::Calibration calibration(const std::string& engine) const {
    return simulate::load_calibration(calibration_, engine);
  }

 private:
  struct Value {
    std::string text;
    bool on = false;
    bool off = false;
  };
  std::vector<Value> values_{simulate::flags().size()};
  std::string calibration_;
};

struct DeploymentOptions {
  EngineOptions engine;
  int64_t replicas = 1;
  int64_t prefill_replicas = 0;
  std::vector<std::string> prefill_changes;
  std::string router = "least-loaded";

  std::vector<Option> options();
  simulate::Deployment deployment() const;
};

/// The scheduler and the scaler, and what they and the router are told.
class ControlOptions {
 public:
  std::vector<Option> options();
  void apply(simulate::Scenario& scenario) const;

 private:
  simulate::Scenario usual_;
  int64_t least_replicas_ = usual_.least_replicas;
  int64_t most_replicas_ = usual_.most_replicas;
};

Option router_option(std::string& router);
/// Those for reading a file of requests.
std::vector<Option> format_options(simulate::TraceFormat& format);

class TrafficOptions {
 public:
  std::vector<Option> options();
  /// A generator with a rate and no count runs for at least `least_seconds`.
  simulate::Trace trace(double least_seconds = 0) const;
  uint64_t seed() const { return seed_; }

 private:
  std::filesystem::path path_;
  simulate::TraceFormat format_;
  simulate::Generator generator_;
  double speed_ = 1;
  std::optional<int64_t> requests_;
  int64_t concurrency_ = 0;
  int64_t prefix_tokens_ = 0;
  int64_t prefixes_ = 1;
  int64_t seed_ = 0;
};

}  // namespace burnish::cli
