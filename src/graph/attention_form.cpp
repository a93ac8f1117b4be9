#include "graph/attention_form.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/ops/reductions.hpp"
#include "graph/primitives.hpp"

namespace burnish {
namespace {

constexpr size_t kMostScoreNodes = 128;

/// (batch, m, n, k)
Shape matrix_sizes(const Graph& graph, const Node& contraction) {
  const auto& kind = std::get<node::Contract>(contraction.kind);
  const auto left = std::span(graph[contraction.operands[0]].shape);
  const size_t summed_from = left.size() - kind.summed_axes;
  return {product(left.first(kind.batch_axes)), product(left.first(summed_from).subspan(kind.batch_axes)),
          product(std::span(contraction.shape).subspan(summed_from)), product(left.subspan(summed_from))};
}

bool is_float_cast(const Node& node) {
  return node.is<node::Map>() && node.as<node::Map>()->op == ScalarOp::Cast && is_float(node.dtype);
}

/// The nodes of `graph` that those of `pattern` stand for, if `id` is computed as `wanted` is. Inputs stand for any.
bool bind_pattern(const Graph& pattern, NodeId wanted, const Graph& graph, NodeId id, std::map<NodeId, NodeId>& bound) {
  const auto [entry, is_new] = bound.try_emplace(wanted, id);
  if (!is_new) return entry->second == id;
  const Node& expected = pattern[wanted];
  const Node& found = graph[id];
  if (expected.is<node::Input>()) return true;
  if (expected.kind != found.kind || expected.dtype != found.dtype || expected.shape != found.shape) return false;
  return std::ranges::equal(expected.operands, found.operands,
                            [&](NodeId a, NodeId b) { return bind_pattern(pattern, a, graph, b, bound); });
}

class AttentionMatcher {
 public:
  AttentionMatcher(const Graph& graph, NodeId output) : graph_(graph), sizes_(matrix_sizes(graph, graph[output])) {
    form_ = {.output = output, .batches = sizes_[0], .queries = sizes_[1], .keys = sizes_[3], .width = sizes_[2]};
  }

  std::optional<AttentionForm> match(std::span<const int> uses) && {
    NodeId weights = graph_[form_.output].operands[0];
    for (; is_float_cast(graph_[weights]) || keeps_order(graph_, graph_[weights]);
         weights = graph_[weights].operands[0])
      inner_.insert(weights);
    const Node& node = graph_[weights];
    if (!node.is<node::Map>() || node.dtype != DType::F32 || node.shape.empty() || node.shape.back() != form_.keys)
      return std::nullopt;
    form_.zeroes_blind_rows = !match_softmax(weights, ops::softmax);
    if (form_.zeroes_blind_rows && !match_softmax(weights, ops::masked_softmax)) return std::nullopt;
    if (!match_scores()) return std::nullopt;

    // Each use of an inner node must be by another, but for the one by the output.
    int outside_uses = -1;
    for (const NodeId id : inner_) {
      outside_uses += uses[id] - static_cast<int>(std::ranges::count_if(
                                     graph_[id].operands, [&](NodeId operand) { return inner_.contains(operand); }));
    }
    form_.inner.assign(inner_.begin(), inner_.end());
    return outside_uses == 0 ? std::optional(std::move(form_)) : std::nullopt;
  }

 private:
  bool match_softmax(NodeId weights, Value (*softmax)(Value, int)) {
    Graph pattern;
    for (const Symbol& symbol : graph_.symbols()) pattern.add_symbol(symbol);
    const Value logits = pattern.add_input({"logits", DType::F32, graph_[weights].shape});
    std::map<NodeId, NodeId> bound;
    if (!bind_pattern(pattern, softmax(logits, -1).id, graph_, weights, bound)) return false;
    form_.logits = bound.at(logits.id);
    for (const auto& [wanted, id] : bound) {
      if (!pattern[wanted].operands.empty()) inner_.insert(id);
    }
    return true;
  }

  /// Follows the logits back, through maps and reshapes, to the last product of the right sizes.
  bool match_scores() {
    std::set<NodeId, std::greater<>> reached = {form_.logits};
    auto last = reached.begin();
    for (; last != reached.end() && reached.size() < kMostScoreNodes; ++last) {
      const Node& node = graph_[*last];
      if (node.is<node::Contract>()) break;
      if (node.is<node::Map>() || keeps_order(graph_, node)) reached.insert(node.operands.begin(), node.operands.end());
    }
    if (last == reached.end() || !graph_[*last].is<node::Contract>()) return false;
    const Shape sizes = matrix_sizes(graph_, graph_[*last]);
    if (Shape{sizes[0], sizes[1], sizes[2]} != Shape{form_.batches, form_.queries, form_.keys}) return false;
    form_.scores = *last;
    form_.features = sizes[3];

    inner_.insert(form_.scores);
    for (auto next = std::reverse_iterator(last); next != reached.rend(); ++next) {
      const Node& node = graph_[*next];
      const bool follows = std::ranges::any_of(node.operands, [&](NodeId id) { return inner_.contains(id); });
      if (follows && (node.is<node::Map>() || keeps_order(graph_, node))) inner_.insert(*next);
    }
    return true;
  }

  const Graph& graph_;
  Shape sizes_;
  AttentionForm form_;
  std::set<NodeId> inner_;
};

}  // namespace

std::vector<AttentionForm> match_attentions(const Graph& graph) {
  const std::vector<bool> live = graph.live_nodes();
  std::vector<int> uses(graph.size());
  for (const Output& output : graph.outputs()) ++uses[output.node];
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) uses[operand] += live[id] ? 1 : 0;
  }
  std::vector<AttentionForm> forms;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id] || !graph[id].is<node::Contract>()) continue;
    auto form = AttentionMatcher(graph, id).match(uses);
    // One attention's output may be taken for the next one's scores, but no kernel can be both.
    if (form && !std::ranges::binary_search(forms, form->scores, {}, &AttentionForm::output))
      forms.push_back(std::move(*form));
  }
  return forms;
}

}  // namespace burnish
