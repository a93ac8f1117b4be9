#include "train/training_report.hpp"

#include <fmt/format.h>

#include "base/table.hpp"

namespace burnish::train {
namespace {

constexpr int64_t kCurvePoints = 200;

/// The steps that one point of a curve averages.
int64_t steps_per_point(const History& history) { return (history.steps() + kCurvePoints - 1) / kCurvePoints; }

report::Plot loss_curves(const History& history) {
  report::Plot plot{"Step", "Training loss"};
  for (size_t which = 0; which < history.loss_names.size(); ++which) {
    auto& points = plot.series.emplace_back(history.loss_names[which]).points;
    for (int64_t first = 0; first < history.steps(); first += steps_per_point(history)) {
      const int64_t end = std::min(first + steps_per_point(history), history.steps());
      points.emplace_back(end, history.mean_loss(which, first, end));
    }
  }
  return plot;
}

report::Plot error_curve(const History& history) {
  report::Plot::Series errors{"test images classified wrongly", report::Plot::Style::Points};
  for (const float accuracy : history.accuracies)
    errors.points.emplace_back(errors.points.size() + 1, 100 * (1 - accuracy));
  return {"Epoch", "Test error, %", {errors}};
}

}  // namespace

report::Figures training_figures(const Recipe& recipe, const Training& training) {
  const History& history = training.history;
  const int64_t steps = history.steps();
  report::Figures block{
      {{"Steps", std::to_string(steps),
        fmt::format("of {}, in batches of {}", recipe.epochs * training.steps_per_epoch, recipe.model.batch)}}};
  const int64_t recent = std::min<int64_t>((steps + 9) / 10, 100);
  for (size_t which = 0; steps > 0 && which < history.loss_names.size(); ++which) {
    block.figures.push_back(
        {history.loss_names.size() == 1 ? "Loss" : fmt::format("Loss, {}", history.loss_names[which]),
         fmt::format("{:.4g}", history.mean_loss(which, steps - recent, steps)),
         fmt::format("mean from step {} on", steps - recent + 1)});
  }
  if (training.accuracy) block.figures.push_back({"Test accuracy", fmt::format("{:.2f}%", 100 * *training.accuracy)});
  if (const auto seconds = training.seconds_per_step)
    block.figures.push_back(
        {"Step", seconds_text(*seconds), fmt::format("median; {:.1f} images a second", recipe.model.batch / *seconds)});
  return block;
}

Report training_report(const Recipe& recipe, const Training& training, const Target& target) {
  const Model& model = recipe.model;
  Report page{fmt::format("Training {}", model.network->name),
              fmt::format("Width {}, images of {} by {}, in {} on {}", model.width, model.image.width,
                          model.image.height, model.dtype, target.name)};
  if (training.end != Training::End::Finished)
    page.add(report::Paragraph{training.end == Training::End::Diverged ? "The loss diverged, which stopped the run."
                                                                       : "The run was interrupted."});
  page.add(training_figures(recipe, training));
  page.add(report::Heading{"Curves"});
  page.add(loss_curves(training.history));
  if (!training.history.accuracies.empty()) page.add(error_curve(training.history));
  if (!training.samples.empty())
    page.add(report::Heading{model.network->translates ? "Translations" : "What it says of some images"});
  for (const report::Pictures& row : training.samples) page.add(row);
  return page;
}

nlohmann::json training_json(const Recipe& recipe, const Training& training) {
  const History& history = training.history;
  const auto or_null = [](const auto& value) { return value ? nlohmann::json(*value) : nlohmann::json(); };
  nlohmann::json losses;
  for (size_t which = 0; which < history.loss_names.size(); ++which) {
    nlohmann::json& curve = losses[history.loss_names[which]] = nlohmann::json::array();
    for (int64_t step = 0; step < history.steps(); ++step) curve.push_back(history.mean_loss(which, step, step + 1));
  }
  return {{"network", recipe.model.network->name},
          {"batch", recipe.model.batch},
          {"steps", history.steps()},
          {"steps_per_epoch", training.steps_per_epoch},
          {"checkpoint_step", or_null(training.saved_step)},
          {"losses", losses},
          {"accuracy", or_null(training.accuracy)},
          {"epoch_accuracies", history.accuracies},
          {"seconds_per_step", or_null(training.seconds_per_step)}};
}

}  // namespace burnish::train
