#include "import/torch/fx_form.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <unordered_map>

#include "base/overloaded.hpp"
#include "import/torch/rules.hpp"

namespace burnish::fx {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 2;

const Rule* find_rule(std::string_view name) {
  static const auto kRules = [] {
    std::unordered_map<std::string, const Rule*> rules;
    for (const auto table : {elementwise_rules(), layout_rules(), reduction_rules(), layer_rules(), attention_rules(),
                             recurrent_rules(), random_rules(), backward_rules()}) {
      for (const Rule& rule : table) {
        for (const auto word : std::views::split(rule.operators, ' ')) {
          const std::string each(word.begin(), word.end());
          const bool is_new = rules.emplace(each.starts_with("prims.") ? each : "aten." + each, &rule).second;
          ensure(is_new, "an operator has two rules");
        }
      }
    }
    return rules;
  }();
  for (const std::string_view key : {name, name.substr(0, name.rfind('.'))}) {
    if (const auto found = kRules.find(std::string(key)); found != kRules.end()) return found->second;
  }
  return nullptr;
}

Expr read_size(const Json& size) {
  using Operation = Expr (*)(const Expr&, const Expr&);
  static const std::map<std::string, Operation> kOperations = {
      {"add", operator+ }, {"mul", operator* }, {"div", operator/ }, {"mod", operator% }, {"min", min}, {"max", max}};
  if (size.is_number()) return size.get<int64_t>();
  if (size.at(0) == "symbol") return Expr::symbol(size.at(1));
  const Operation operation = kOperations.at(size.at(0));
  Expr result = read_size(size.at(1));
  for (size_t i = 2; i < size.size(); ++i) result = operation(result, read_size(size[i]));
  return result;
}

Shape read_sizes(const Json& sizes) {
  Shape shape;
  for (const Json& size : sizes) shape.push_back(read_size(size));
  return shape;
}

TensorSpec read_spec(const Json& spec) {
  const std::string type = spec.at("dtype");
  const std::optional<DType> dtype = parse_dtype(type);
  if (!dtype) throw UnsupportedError("Burnish has no type {}", type);
  return {spec.value("name", ""), *dtype, read_sizes(spec.at("shape")), read_sizes(spec.at("strides"))};
}

Shape without_ones(Shape shape) {
  std::erase(shape, Expr(1));
  return shape;
}

/// PyTorch and an operator may spell one size differently. Taking PyTorch's keeps later comparisons structural.
Value conformed(Value x, const TensorSpec& recorded) {
  x = cast(x, recorded.dtype);
  const Shape made = without_ones(x.shape());
  const Shape wanted = without_ones(recorded.shape);
  if (made.size() != wanted.size()) return reshape(x, recorded.shape);
  const std::vector<int64_t> hints = hints_of(x.graph->symbols());
  if (evaluate(made, hints) != evaluate(wanted, hints)) {
    throw UnsupportedError("it came out as {}, where PyTorch has {}", shape_text(x.shape()),
                           shape_text(recorded.shape));
  }
  const Index position = axis_variables(recorded.shape);
  Index index(x.rank());
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    if (x.extent(axis) == 1) continue;
    while (recorded.shape[next] == 1) ++next;
    index[axis] = position[next++];
  }
  return view(x, recorded.shape, std::move(index));
}

class Reader {
 public:
  explicit Reader(std::string_view text) : form_(Json::parse(text, nullptr, false)) {
    if (!form_.is_object() || form_["format"] != "burnish.fx" || form_["version"] != kVersion) {
      throw InputError("this is not version {} of Burnish's FX form; reinstall the package that wrote it", kVersion);
    }
    tf32_ = {form_.at("tf32").at("products"), form_.at("tf32").at("convolutions")};
    for (const Json& symbol : form_.at("symbols")) graph_.add_symbol({symbol.at("name"), symbol.at("hint")});
    for (const Json& each : form_.at("requirements")) graph_.require(read_size(each.at("size")), each.at("reason"));
  }

  ImportedModel import_all(const MappedFile& weights) && {
    for (const Json& input : form_.at("inputs")) add_input(input.at("id"), 0, input);
    ImportedModel model;
    for (const Json& weight : form_.at("weights")) {
      add_weight(weight, weights);
      if (weight.at("role") == "frozen") model.frozen.insert(weight.at("name").get<std::string>());
      if (weight.at("role") == "buffer") model.buffers.insert(weight.at("name").get<std::string>());
    }
    for (const Json& node : form_.at("nodes")) {
      try {
        add_node(node);
      } catch (const InputError& error) {
        throw UnsupportedError("cannot import {}: {}", node.at("op").get<std::string>(), error.what());
      }
    }
    for (const Json& output : form_.at("outputs")) {
      graph_.add_output(output.at("name"), find(output.at("value")).value, read_sizes(output.at("strides")));
    }
    model.graph = std::move(graph_);
    return model;
  }

  std::map<std::string, std::string> refusals() && {
    std::map<std::string, std::string> reasons;
    for (const Json& input : form_.at("inputs")) stand_in(input.at("id"), Json::array({input}));
    for (const Json& weight : form_.at("weights")) stand_in(weight.at("id"), Json::array({weight}));
    for (const Json& node : form_.at("nodes")) {
      try {
        add_node(node);
      } catch (const InputError& error) {
        reasons[node.at("id")] = error.what();
        stand_in(node.at("id"), node.at("results"));
      }
    }
    return reasons;
  }

 private:
  void add_input(const std::string& id, size_t result, const Json& spec) {
    const TensorSpec input = read_spec(spec);
    tensors_[{id, result}] = {graph_.add_input(input), input.strides};
  }

  /// Lets later nodes be tried as if PyTorch had made these results.
  void stand_in(const std::string& id, const Json& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_null() && parse_dtype(results[i].at("dtype").get<std::string>())) add_input(id, i, results[i]);
    }
  }

  void add_weight(const Json& weight, const MappedFile& file) {
    const TensorSpec spec = read_spec(weight);
    TensorArgument& tensor = tensors_[{weight.at("id"), 0}];
    tensor.strides = spec.strides;
    if (weight.at("offset").is_null()) {
      tensor.value = graph_.add_weight(spec.name, spec.dtype, spec.shape);
      return;
    }
    const size_t offset = weight.at("offset");
    const size_t bytes = product(spec.shape).offset() * size_of(spec.dtype);
    if (offset > file.size || bytes > file.size - offset) throw InputError("weight '{}' is cut short", spec.name);
    const std::shared_ptr<std::byte> data(file.data, file.data.get() + offset);
    tensor.value = graph_.add_weight(spec.name, HostTensor{spec.dtype, evaluate(spec.shape, {}), data});
  }

  const TensorArgument& find(const Json& reference) const {
    const auto found = tensors_.find({reference.at("tensor"), reference.at("result")});
    if (found == tensors_.end()) throw UnsupportedError("it takes a tensor of a type that Burnish does not have");
    return found->second;
  }

  Argument read_argument(const Json& value) const {
    if (value.is_null()) return {};
    if (value.is_boolean()) return {int64_t{value.get<bool>()}};
    if (value.is_number_integer()) return {value.get<int64_t>()};
    if (value.is_number()) return {value.get<double>()};
    if (value.is_string()) return {value.get<std::string>()};
    if (value.contains("tensor")) return {find(value)};
    if (value.contains("size")) return {read_size(value.at("size"))};
    if (value.contains("float")) return {std::stod(value.at("float").get<std::string>())};
    Argument::List list;
    for (const Json& item : value) list.push_back(read_argument(item));
    return {std::move(list)};
  }

  void add_node(const Json& node) {
    const std::string name = node.at("op");
    if (!find_rule(name)) throw UnsupportedError("Burnish does not have this operator");
    Call call{graph_, tf32_};
    for (const Json& pair : node.at("arguments")) call.arguments.emplace_back(pair.at(0), read_argument(pair.at(1)));
    for (const Json& spec : node.at("results")) {
      call.results.push_back(spec.is_null() ? std::nullopt : std::optional(read_spec(spec)));
    }

    const Graph::Scope scope(graph_, "", node.at("layer"));
    const auto has_elements = [](const std::optional<TensorSpec>& spec) { return spec && product(spec->shape) != 0; };
    const Values values = std::ranges::any_of(call.results, has_elements) ? import_call(name, call) : Values{};
    for (size_t i = 0; i < call.results.size(); ++i) {
      const std::optional<TensorSpec>& spec = call.results[i];
      if (!spec) continue;
      if (has_elements(spec) && i >= values.size()) throw UnsupportedError("Burnish does not make its result {}", i);
      const Value value =
          has_elements(spec) ? conformed(values[i], *spec) : literal(graph_, int64_t{0}, spec->dtype, spec->shape);
      tensors_[{node.at("id"), i}] = {value, spec->strides};
    }
  }

  Json form_;
  Graph graph_;
  Tf32 tf32_;
  std::map<std::pair<std::string, size_t>, TensorArgument> tensors_;  // by node and result
};

}  // namespace

Values import_call(std::string_view name, const Call& call) {
  const Rule* rule = find_rule(name);
  ensure(rule != nullptr, "an operator has no rule");
  return std::visit(Overloaded{[&](Rule::Single import) { return Values{import(call)}; },
                               [&](Rule::Several import) { return import(call); }},
                    rule->import);
}

ImportedModel import_model(std::string_view form, const MappedFile& weights) {
  return Reader(form).import_all(weights);
}

std::map<std::string, std::string> refused_nodes(std::string_view form) { return Reader(form).refusals(); }

bool imports_operator(std::string_view name) { return find_rule(name) != nullptr; }

}  // namespace burnish::fx
