#pragma once

#include <nlohmann/json.hpp>

#include "train/training.hpp"

namespace burnish::train {

/// The headline: steps, the latest losses, test accuracy and speed.
report::Figures training_figures(const Recipe& recipe, const Training& training);
Report training_report(const Recipe& recipe, const Training& training, const Target& target);
nlohmann::json training_json(const Recipe& recipe, const Training& training);

}  // namespace burnish::train
