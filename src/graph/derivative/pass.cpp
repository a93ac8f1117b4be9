// The walk from the seeds back to the sources.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "graph/convolution_form.hpp"
#include "graph/derivative.hpp"
#include "graph/derivative/rules.hpp"

namespace burnish {
namespace {

using derivative::Contribution;
using derivative::Step;

node::Collective transposed(node::Collective collective) {
  using enum node::Collective::Kind;
  constexpr std::array kTransposes = {Share, AllReduce, Keep, AllGather, AllToAll};
  collective.kind = kTransposes.at(static_cast<size_t>(collective.kind));
  return collective;
}

Value zeros_like(Value x) { return literal(*x.graph, 0.0, x.dtype(), x.shape()); }

class Backward {
 public:
  Backward(Graph& graph, std::span<const Value> sources)
      : graph_(graph), is_source_(graph.size()), gradients_(graph.size()) {
    for (const Value& source : sources) is_source_[source.id] = true;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto any_operand = [&](const std::vector<bool>& flags) {
        return std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return flags[operand]; });
      };
      varies_.push_back(is_float(graph[id].dtype) && (is_source_[id] || any_operand(varies_)));
      reads_input_.push_back(graph[id].is<node::Input>() || any_operand(reads_input_));
    }
  }

  void add(const Contribution& part) {
    std::optional<Value>& total = gradients_[part.target.id];
    total = total ? *total + part.gradient : part.gradient;
  }

  /// Goes one operator at a time, so that the nodes of each of its two passes are neighbours.
  void run() {
    for (auto end = static_cast<NodeId>(gradients_.size()); end > 0;) {
      const std::shared_ptr<const Tag> tag = graph_[end - 1].tag;
      NodeId begin = end - 1;
      while (begin > 0 && (graph_[begin - 1].tag == tag || graph_[begin - 1].operands.empty())) --begin;
      for (const Pass pass : {Pass::InputGradient, Pass::WeightGradient}) {
        const Graph::Scope scope(
            graph_, std::make_shared<const Tag>(tag ? Tag{tag->kind, tag->layer, pass, tag} : Tag{.pass = pass}));
        for (NodeId id = end; id-- > begin;) propagate(id, pass);
      }
      end = begin;
    }
  }

  Value gradient_of(Value source) const { return gradients_[source.id] ? *gradients_[source.id] : zeros_like(source); }

 private:
  void propagate(NodeId id, Pass pass) {
    if (!gradients_[id] || is_source_[id]) return;
    if (const auto norm = derivative::match_standardized({&graph_, id}); norm && !computes_a_source(norm->x.id, id)) {
      if (wants(norm->x.id, pass)) add({norm->x, through_standardized({{&graph_, id}, *gradients_[id]}, *norm)});
      return;
    }
    std::optional<NodeId> convolution = convolution_under(graph_, id);
    if (convolution && computes_a_source(match_convolution(graph_, *convolution)->input, id)) convolution.reset();
    const std::vector<NodeId> operands = graph_[convolution.value_or(id)].operands;
    for (int position = 0; position < std::ssize(operands); ++position) {
      if (!wants(operands[position], pass)) continue;
      const Step step{{&graph_, id}, *gradients_[id], position};
      if (const auto part = convolution ? through_convolution(step, *convolution) : through(step)) add(*part);
    }
  }

  bool wants(NodeId id, Pass pass) const { return varies_[id] && reads_input_[id] == (pass == Pass::InputGradient); }

  /// Whether a rule that goes from `last` straight back to `first` might pass over a source.
  bool computes_a_source(NodeId first, NodeId last) const {
    while (--last > first) {
      if (is_source_[last] && !graph_[last].operands.empty()) return true;
    }
    return false;
  }

  std::optional<Contribution> through(const Step& step) const {
    const NodeKind kind = step.result.node().kind;  // a copy, since adding nodes moves the others
    if (const auto* product = std::get_if<node::Contract>(&kind)) return through_contract(step, *product, is_source_);
    using Part = std::optional<Value>;
    const Value g = step.gradient;
    const Part part =
        std::visit(Overloaded{
                       [&](const node::Map& n) -> Part { return through_map(step, n.op); },
                       [&](const node::View& n) -> Part { return through_view(step, n); },
                       [&](const node::Reduce& n) -> Part { return through_reduce(step, n); },
                       [&](const node::Scan& n) -> Part { return through_scan(step, n); },
                       [&](const node::Collective& n) -> Part { return collective(g, transposed(n)); },
                       [&](const node::Gather& n) -> Part {
                         return scatter(ScalarOp::Add, zeros_like(step.operand_at(0)), n.axis, step.operand_at(1), g);
                       },
                       [&](const node::Scatter& n) -> Part {
                         return step.operand == 0 ? g : gather(g, n.axis, step.operand_at(1));
                       },
                       [&](const auto&) -> Part { throw UnsupportedError("cannot differentiate {}", describe(kind)); },
                   },
                   kind);
    return part ? std::optional(Contribution{step.operand_at(step.operand), *part}) : std::nullopt;
  }

  Graph& graph_;
  std::vector<bool> is_source_;
  std::vector<bool> varies_;  // with a source
  std::vector<bool> reads_input_;
  std::vector<std::optional<Value>> gradients_;
};

}  // namespace

std::vector<Value> gradients(std::span<const Seed> seeds, std::span<const Value> sources) {
  if (sources.empty()) return {};
  Backward backward(*sources.front().graph, sources);
  for (const auto& [result, gradient] : seeds) {
    if (gradient.dtype() != result.dtype() || gradient.rank() != result.rank()) {
      throw InputError("a gradient of {}{} does not suit a result of {}{}", gradient.dtype(),
                       shape_text(gradient.shape()), result.dtype(), shape_text(result.shape()));
    }
    backward.add({result, gradient});
  }
  backward.run();
  std::vector<Value> found;
  for (const Value& source : sources) found.push_back(backward.gradient_of(source));
  return found;
}

}  // namespace burnish
