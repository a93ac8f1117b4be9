#pragma once

#include <map>

#include "train/networks/network.hpp"

namespace burnish::train {

/// A float32 tensor that lasts from step to step. Its first values are normal.
struct Parameter {
  std::string name;
  std::vector<int64_t> shape;
  double mean = 0, deviation = 0;
  bool is_trained = true;  // else it is a running statistic

  int64_t count() const { return product(Shape(shape.begin(), shape.end())).offset(); }
};

struct Filters {
  int64_t count = 0, taps = 3, stride = 1, padding = 1;
  bool has_bias = false;
  std::optional<double> deviation;  // He's if absent, which suits a ReLU
};

/// Builds a network's graph. Parameters are its inputs, under PyTorch's names, and layers of one name share them.
/// The output of the same name is a weight's gradient, or a statistic's next value.
class Layers {
 public:
  Layers(const Model& model, bool is_training);
  Layers(const Layers&) = delete;

  const Model& model() const { return model_; }
  bool is_training() const { return is_training_; }
  const Graph& graph() const { return graph_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<std::string>& loss_names() const { return loss_names_; }

  /// As [batch, channel, height, width], from -1 to 1.
  Value images(const std::string& name);
  Value labels();

  Value convolution(const std::string& name, Value x, const Filters& filters);
  /// Multiplies the height and the width by the stride.
  Value transposed_convolution(const std::string& name, Value x, const Filters& filters);
  Value linear(const std::string& name, Value x, int64_t features);
  Value batch_norm(const std::string& name, Value x);
  Value dropout(Value x);

  /// Gives out the gradients of the weights whose names begin with `prefix`.
  void minimize(Value loss, std::string_view prefix = "");
  void show_losses(const std::vector<std::pair<std::string, Value>>& losses);
  /// The inverse of images().
  void show_images(const std::string& name, Value images);
  void show_predictions(Value scores);

 private:
  Value parameter(Parameter wanted);
  Value weight(const std::string& layer, std::vector<int64_t> shape, std::optional<double> deviation);
  std::optional<Value> bias(const std::string& layer, int64_t count, bool is_wanted);

  Model model_;
  bool is_training_;
  Graph graph_;
  std::optional<Value> seed_;
  int random_streams_ = 0;
  std::vector<Parameter> parameters_;
  std::map<std::string, Value> values_;
  std::vector<std::string> loss_names_;
};

}  // namespace burnish::train
