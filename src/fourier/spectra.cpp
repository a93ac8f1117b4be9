#include "fourier/spectra.hpp"

#include <fmt/format.h>

#include <numeric>

#include "fourier/support.hpp"
#include "fourier/waves.hpp"
#include "graph/ops/ops.hpp"

namespace burnish::fourier {
namespace {

double total_of(const std::vector<double>& parts) { return std::reduce(parts.begin(), parts.end()); }

std::vector<double> shares_of(std::vector<double> parts) {
  const double total = total_of(parts);
  for (double& part : parts) part = total == 0 ? 0 : part / total;
  return parts;
}

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

/// A table of each layer's shares, under bars of their sums over the layers.
void add_shares(Report& page, const ByLayer& layers, std::string title, std::string_view part, std::string total) {
  if (layers.empty()) return;
  report::Table table{{"Layer", std::move(total)}};
  std::vector<double> sums(layers.front().second.size());
  for (const auto& [name, parts] : layers) {
    auto& row = table.rows.emplace_back(std::vector{name, fmt::format("{:.6g}", total_of(parts))});
    for (const double share : shares_of(parts)) row.push_back(percent_text(share));
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += parts.at(i);
  }
  report::Bars bars{std::move(title)};
  for (const double share : shares_of(sums)) {
    table.columns.push_back(fmt::format("{} {}", part, bars.bars.size()));
    bars.bars.push_back({table.columns.back(), share, percent_text(share)});
  }
  page.add(std::move(bars));
  page.add(std::move(table));
}

}  // namespace

Graph band_energy_graph(int64_t out_features, int64_t in_features, int64_t bands) {
  const int64_t count = distinct_frequencies(in_features);
  const HostTensor members = HostTensor::zeros(DType::F32, {bands, count});
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t end = band_start(band + 1, bands, in_features);
    for (int64_t frequency = band_start(band, bands, in_features); frequency < end; ++frequency)
      members.set(band * count + frequency, is_own_conjugate(frequency, in_features) ? 1.0 : 2.0);
  }
  Graph graph;
  const Value change = graph.add_input({"change", DType::F32, {out_features, in_features}});
  const Value analysis = waves(ops::positions(graph, {count}, 0), in_features, DType::F32);
  const Value squares = ops::square(ops::linear(change, analysis, std::nullopt));
  const Value energies = reshape(ops::sum(reshape(squares, {out_features, count, 2}), {0, 2}), {count});
  graph.add_output("energies", ops::matmul(graph.add_weight("members", members), energies));
  return graph;
}

Report spectral_report(const ByLayer& energies, const std::vector<std::pair<std::string, ByLayer>>& choices) {
  Report page{"Spectra of a weight change", fmt::format("{} layers", energies.size())};
  page.add(report::Heading{"Energy by band"});
  page.add(report::Paragraph{
      "A change's energy is the sum of its squares. The bands are equal ranges of frequency along a layer's input, "
      "the lowest first. An adapter's change is that of all its experts together."});
  add_shares(page, energies, "All layers", "Band", "Energy");
  if (!choices.empty()) page.add(report::Heading{"Experts by task"});
  for (const auto& [task, layers] : choices) add_shares(page, layers, task, "Expert", "Choices");
  return page;
}

}  // namespace burnish::fourier
