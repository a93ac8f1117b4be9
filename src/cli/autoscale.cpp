#include <fmt/ranges.h>

#include <ranges>

#include "autoscale/live/controller.hpp"
#include "autoscale/replay/comparison.hpp"
#include "base/error.hpp"
#include "base/json_text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/run_folder.hpp"
#include "refine/interrupt.hpp"

namespace burnish::cli {
namespace {

class Autoscale final : public Command {
 public:
  std::vector<Option> options() override {
    autoscale::JsonApi &prometheus = live_.prometheus, &kubernetes = live_.kubernetes;
    return {
        {"--replica-rate", &service_.replica_rate, "The requests a second that one replica can finish", {}, true},
        {"--cold-start", &service_.cold_start, "Seconds for a replica to start, which are paid for"},
        {"--objective", &service_.objective, "A request that queues for more seconds is late"},
        {"--attainment", &service_.attainment, "The share of requests that must not be late"},
        {"--request-seconds", &service_.request_seconds, "How long a request runs once it has begun"},
        {"--interval", &service_.interval, "Seconds between decisions"},
        {"--min", &least_, "The fewest replicas"},
        {"--max", &most_, "The most replicas"},
        {"--scaler", &scalers_, "hpa:..., FILE.c or FILE.wasm: another to replay, or to run in place of the hybrid"},

        {"--replay", &history_, "Compare scalers on this table of times and requests a second"},
        {"--days", &days_, "Replay: the last days, which are scored (4, or half). Live: of history to learn from (7)"},
        {"--zero-is-idle", &zero_is_idle_, "Replay: a rate of 0 was measured, and is not a gap"},
        {"--even-arrivals", &is_even_, "Replay: requests arrive evenly, and not by chance"},
        {"--spikes", &spikes_, "Replay: add so many ten-minute doublings a day"},
        {"--new-spikes", &are_spikes_new_, "Replay: only on the scored days, so that no scaler has met one"},
        {"--seed", &seed_, "Replay: of the arrivals and the spikes"},
        {"--gpus-per-replica", &gpus_, "Replay: for GPU-hours"},
        {"-o,--output", &output_, "Replay: a folder for report.html"},
        {"--force", &force_, "Replace the results of another run"},

        {"--prometheus", &prometheus.url, "Run live, on the metrics at this URL"},
        {"--prometheus-token", &prometheus.token_file, "A file with its bearer token"},
        {"--prometheus-ca", &prometheus.ca_file, "A file with the authority of its certificate"},
        {"--arrivals", &live_.queries.arrivals, "Selects the counters of requests"},
        {"--query", &queries_, "NAME=PROMQL, in place of a query of the gateway's gauges. Repeat it for more"},
        {"--max-age", &service_.max_age, "Seconds after which a metric is stale"},
        {"--deployment", &live_.deployment, "[NAMESPACE/]NAME of the Kubernetes Deployment"},
        {"--kubernetes", &kubernetes.url, "The URL of its API server, or of kubectl proxy"},
        {"--kubernetes-token", &kubernetes.token_file, "A file with a bearer token"},
        {"--kubernetes-ca", &kubernetes.ca_file, "A file with the cluster's authority"},
        {"--kubernetes-certificate", &kubernetes.client_certificate, "A file with a client certificate"},
        {"--kubernetes-key", &kubernetes.client_key, "A file with its key"},
        {"--apply", &live_.applies, "Set the Deployment's scale. Without this it only advises"},
        {"--listen", &live_.listen, "HOST:PORT at which to serve the wanted count to KEDA"},
        {"--decisions", &live_.decisions, "Stop after so many; 0 is never"},
    };
  }

  Outcome run() override {
    if (history_.empty() == live_.prometheus.url.empty())
      throw InputError("give either --replay FILE or --prometheus URL");
    within("--replica-rate", service_.replica_rate, 1e-4, 1e7);
    within("--interval", service_.interval, 0.1, 600);
    within("--cold-start", service_.cold_start, service_.interval,
           autoscale::Service::kMostIntervalsToStart * service_.interval);
    within("--objective", service_.objective, 0.001, 3600);
    within("--attainment", service_.attainment, 0.5, 0.9999);
    within("--request-seconds", service_.request_seconds, 0.001, 3600);
    service_.least = static_cast<int32_t>(within("--min", least_.value_or(service_.least), 1, service_.most));
    service_.most = static_cast<int32_t>(within("--max", most_.value_or(service_.most), service_.least, service_.most));
    return history_.empty() ? run_live() : replay();
  }

 private:
  Outcome replay() const {
    if (live_.applies || !live_.listen.empty() || !live_.deployment.empty() || !queries_.empty() ||
        live_.decisions != 0)
      throw InputError(
          "--apply, --listen, --deployment, --query and --decisions need --prometheus in place of --replay");
    if (are_spikes_new_ && spikes_ == 0) throw InputError("--new-spikes needs --spikes");
    within("--spikes", spikes_, 0, 48);
    within("--gpus-per-replica", gpus_, 1, 1024);
    const autoscale::History history = autoscale::read_history(history_, zero_is_idle_);
    const double seconds = days_ ? within("--days", *days_, 0, 366) * autoscale::kDay
                                 : std::min(4 * autoscale::kDay, history.seconds() / 2);
    const autoscale::Demand demand(history, service_,
                                   {.per_day = spikes_, .from = are_spikes_new_ ? history.seconds() - seconds : 0},
                                   is_even_ ? autoscale::Arrivals::Even : autoscale::Arrivals::Poisson, seed_);
    const autoscale::Comparison comparison(demand, service_, seconds, scalers_);

    Outcome outcome = {comparison.json(gpus_),
                       fmt::format("{}\n{}\n", comparison.table(gpus_).text(), comparison.remarks())};
    if (!output_.empty()) {
      const std::string identity = json_text(outcome.json);
      const RunFolder folder(output_, "autoscale " + identity, {"report.html"}, force_);
      write_file(folder / "report.html", comparison.report(history_.filename().string(), gpus_).html());
    }
    return outcome;
  }

  Outcome run_live() {
    if (!output_.empty() || spikes_ != 0 || are_spikes_new_ || is_even_ || zero_is_idle_)
      throw InputError("-o, --spikes, --new-spikes, --even-arrivals and --zero-is-idle need --replay");
    if (live_.deployment.empty() != live_.kubernetes.url.empty())
      throw InputError("--deployment and --kubernetes need each other");
    if (live_.applies && (live_.deployment.empty() || !least_ || !most_))
      throw InputError("--apply needs --deployment, --min and --max");
    if (scalers_.size() > 1) throw InputError("only one --scaler can run live");
    within("--max-age", service_.max_age, 0.1, 3600);
    within("--decisions", live_.decisions, 0, 1e12);
    for (const std::string& query : queries_) {
      const size_t equals = query.find('=');
      const auto gauge = live_.queries.gauges.find(query.substr(0, equals));
      if (equals == std::string::npos || gauge == live_.queries.gauges.end()) {
        throw InputError("--query needs NAME=PROMQL, where NAME is one of {}",
                         fmt::join(std::views::keys(live_.queries.gauges), ", "));
      }
      gauge->second = query.substr(equals + 1);
    }
    if (!scalers_.empty()) live_.scaler = scalers_.front();
    live_.history_seconds = within("--days", days_.value_or(7), 0, 366) * autoscale::kDay;
    const nlohmann::json decision = autoscale::run_live(live_, refine::catch_interrupts());
    const nlohmann::json& replicas = decision["replicas"];
    return {decision, replicas.is_null() ? "" : replicas.dump() + "\n", replicas.is_null()};
  }

  autoscale::LiveOptions live_;
  autoscale::Service& service_ = live_.service;
  std::optional<int64_t> least_, most_;
  std::optional<double> days_;
  std::vector<std::string> scalers_, queries_;
  std::filesystem::path history_, output_;
  int64_t spikes_ = 0, seed_ = 0, gpus_ = 1;
  bool zero_is_idle_ = false, is_even_ = false, are_spikes_new_ = false, force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_autoscale() { return std::make_unique<Autoscale>(); }

}  // namespace burnish::cli
