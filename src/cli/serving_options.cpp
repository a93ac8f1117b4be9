#include "cli/serving_options.hpp"

#include <fmt/ranges.h>

#include "autoscale/hybrid.hpp"
#include "base/progress.hpp"
#include "cli/model_options.hpp"

namespace burnish::cli {

std::vector<Option> EngineOptions::options() {
  std::vector<Option> all;
  for (size_t i = 0; i < values_.size(); ++i) {
    const simulate::Flag& flag = simulate::flags()[i];
    std::string names = fmt::format("--{}", fmt::join(flag.names, ",--"));
    if (flag.names.size() > 1) names += fmt::format(",-{}", flag.names[1]);  // vLLM's -tp
    // Not among the flags' names, since a table's column called EP holds a degree.
    if (flag.names[0] == "enable-expert-parallel") names += ",-ep";
    if (flag.names[0] == "quantization") names += ",-q";
    if (flag.is_switch()) {
      all.push_back({names, &values_[i].on, std::string(flag.help)});
      all.push_back({fmt::format("--no-{}", flag.names[0]), &values_[i].off, ""});
    } else {
      all.push_back(
          {names, &values_[i].text,
           fmt::format("{}{}{}", flag.help, flag.choices.empty() ? "" : ": ", fmt::join(flag.choices, ", "))});
    }
  }
  all.push_back({"--calibration", &calibration_, "What `burnish calibrate` wrote, or none for the cost model alone"});
  return all;
}

std::set<const simulate::Flag*> EngineOptions::given() const {
  std::set<const simulate::Flag*> flags;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (values_[i].on || values_[i].off || !values_[i].text.empty()) flags.insert(&simulate::flags()[i]);
  }
  return flags;
}

simulate::Settings EngineOptions::settings() const {
  simulate::Settings settings;
  for (const simulate::Flag* flag : given()) {
    const auto& [text, on, off] = values_[flag - simulate::flags().data()];
    if (on && off) throw InputError("--{0} and --no-{0} contradict each other", flag->names[0]);
    flag->set(settings, flag->is_switch() ? fmt::to_string(on) : text);
  }
  return settings;
}

Option router_option(std::string& router) {
  return {"--router", &router,
          "round-robin, least-loaded, power-of-two, prefix, head-room, best-response, or FILE.wasm"};
}

std::vector<Option> DeploymentOptions::options() {
  return joined({engine.options(),
                 {{"--replicas", &replicas, "How many replicas"},
                  {"--prefill-replicas", &prefill_replicas, "Replicas that only prefill. The others then only decode"},
                  {"--prefill", &prefill_changes,
                   "FLAG=VALUE: how the prefill replicas differ, such as tp=4. Repeat it for more"},
                  router_option(router)}});
}

simulate::Deployment DeploymentOptions::deployment() const {
  simulate::Deployment deployment{.settings = engine.settings(), .router = router};
  deployment.replicas = within("--replicas", replicas, 1, simulate::kMostReplicas);
  deployment.prefill_replicas = within("--prefill-replicas", prefill_replicas, 0, simulate::kMostReplicas);
  for (const std::string& change : prefill_changes) {
    const auto [name, value] = split_setting(change, "--prefill FLAG=VALUE");
    deployment.prefill_changes.emplace_back(&simulate::flag_named(name), value);
  }
  return deployment;
}

std::vector<Option> ControlOptions::options() {
  return {{"--scheduler", &usual_.scheduler, "fcfs, shortest-first, or FILE.wasm"},
          {"--scaler", &usual_.scaler,
           "hpa:target=REQUESTS, hybrid:rate=RATE, or FILE.wasm. Without one the replicas are fixed"},
          {"--min-replicas", &least_replicas_, "For the scaler"},
          {"--max-replicas", &most_replicas_, "For the scaler"},
          {"--scale-interval", &usual_.scale_interval, "Seconds between its decisions"},
          {"--cold-start", &usual_.cold_start, "Seconds for a replica to start, which are paid for"},
          {"--metrics-interval", &usual_.metrics_interval, "Seconds between readings of the replicas' metrics"}};
}

void ControlOptions::apply(simulate::Scenario& scenario) const {
  constexpr double kDay = 86400;
  scenario.scheduler = usual_.scheduler;
  scenario.scaler = usual_.scaler;
  scenario.least_replicas = within("--min-replicas", least_replicas_, 1, simulate::kMostReplicas);
  scenario.most_replicas = within("--max-replicas", most_replicas_, 1, simulate::kMostReplicas);
  scenario.scale_interval = within("--scale-interval", usual_.scale_interval, 0.1, kDay);
  scenario.cold_start = within("--cold-start", usual_.cold_start, 0, kDay);
  scenario.make_scaler = [cold_start = scenario.cold_start, interval = scenario.scale_interval](const auto& name) {
    return autoscale::make_scaler(name, cold_start, interval);
  };
  if (usual_.metrics_interval != 0) within("--metrics-interval, unless it is 0,", usual_.metrics_interval, 1e-3, kDay);
  scenario.metrics_interval = usual_.metrics_interval;
}

std::vector<Option> format_options(simulate::TraceFormat& format) {
  return {{"--time-unit", &format.time_unit, "Of times that are plain numbers", {"ns", "us", "ms", "s", "min", "days"}},
          {"--served-model-name", &format.model, "Read only this model's requests"}};
}

std::vector<Option> TrafficOptions::options() {
  return joined({{{"--trace", &path_, "Requests: Azure's CSV, Mooncake's JSONL, the gateway's log, or your own table"},
                  {"--speed", &speed_, "Play the trace so many times faster"},
                  {"--concurrency", &concurrency_, "So many clients, each sending a request when its last has ended"},
                  {"--requests", &requests_, "How many to generate, or to take from the trace"},
                  {"--rate", &generator_.rate, "With no trace: requests a second"},
                  {"--gap-spread", &generator_.gap_spread,
                   "Standard deviation over mean of the gaps: 1 is Poisson, more is burstier"},
                  {"--prompt-tokens", &generator_.prompt_tokens, "The mean length of a generated prompt"},
                  {"--prompt-spread", &generator_.prompt_spread, "Its standard deviation over its mean"},
                  {"--output-tokens", &generator_.output_tokens, "The mean length of a generated answer"},
                  {"--output-spread", &generator_.output_spread, "Its standard deviation over its mean"},
                  {"--prefix-tokens", &prefix_tokens_, "A shared prefix before each generated prompt"},
                  {"--prefixes", &prefixes_, "How many different ones"},
                  {"--seed", &seed_, "For generated traffic and random routers"}},
                 format_options(format_)});
}

simulate::Trace TrafficOptions::trace(double least_seconds) const {
  using simulate::kMostRequests, simulate::kMostTokens;
  const int32_t concurrency = within("--concurrency", concurrency_, 0, 1e6);
  if (requests_) within("--requests", *requests_, 1, kMostRequests);
  if (!path_.empty()) {
    if (generator_ != simulate::Generator{} || prefix_tokens_ != 0 || prefixes_ != 1) {
      throw InputError(
          "--trace gives the arrivals and lengths, so leave out the generator's options. --speed changes its rate");
    }
    if (concurrency > 0 && speed_ != 1) throw InputError("--concurrency sets the arrivals, so leave out --speed");
    auto [trace, observed, skipped] = simulate::read_trace(path_, {format_.time_unit, format_.model, concurrency});
    if (skipped > 0) report_progress(fmt::format("left out {} requests that had no output", skipped));
    if (requests_ && *requests_ < std::ssize(trace.requests)) trace.requests.resize(*requests_);
    trace.speed_up(within("--speed", speed_, 1e-6, 1e6));
    return std::move(trace);
  }
  if (generator_.rate == 0 && concurrency == 0)
    throw InputError("there is no traffic: give --trace, --rate or --concurrency");
  if (speed_ != 1) throw InputError("--speed needs --trace: for generated traffic, change --rate");
  if (!format_.time_unit.empty()) throw InputError("--time-unit needs --trace");
  if (prefixes_ != 1 && prefix_tokens_ == 0) throw InputError("--prefixes needs --prefix-tokens");
  if (generator_.rate == 0 && generator_.gap_spread != simulate::Generator{}.gap_spread)
    throw InputError("--gap-spread needs --rate");
  simulate::Generator generator = generator_;
  within("--rate", generator.rate, 0, 1e6);
  within("--prompt-tokens", generator.prompt_tokens, 1, kMostTokens);
  within("--output-tokens", generator.output_tokens, 1, kMostTokens);
  for (const double spread : {generator.gap_spread, generator.prompt_spread, generator.output_spread})
    within("a spread", spread, 0, 100);
  generator.requests = requests_.value_or(std::clamp<double>(
      std::max(generator.rate * least_seconds, 10.0 * concurrency), generator.requests, kMostRequests));
  generator.concurrency = concurrency;
  generator.prefix_tokens = within("--prefix-tokens", prefix_tokens_, 0, kMostTokens);
  generator.prefixes = within("--prefixes", prefixes_, 1, 1e6);
  generator.seed = seed_;
  return simulate::generate(generator);
}

}  // namespace burnish::cli
