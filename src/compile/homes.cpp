#include "compile/homes.hpp"

#include <algorithm>
#include <ranges>

#include "compile/domain.hpp"
#include "graph/convolution_form.hpp"

namespace burnish {
namespace {

constexpr size_t kMostChoices = 8;  // parts of a concatenation among which a reader chooses for each element

/// Where each part starts, if the node lays its operands end to end along one axis.
std::optional<std::vector<Index>> match_concatenation(const Graph& graph, const Node& node) {
  const auto* view = node.as<node::View>();
  if (!view || view->pieces.size() < 2) return std::nullopt;
  const Shape& first = graph[node.operands[0]].shape;
  if (first.size() != node.shape.size() || first == node.shape) return std::nullopt;
  const auto axis = std::ranges::mismatch(first, node.shape).in1 - first.begin();

  std::vector<Index> starts;
  Index start(first.size());
  for (const auto& [index, mask] : view->pieces) {
    const Shape& part = graph[node.operands[starts.size()]].shape;
    if (part.size() != first.size()) return std::nullopt;
    Index expected = axis_variables(node.shape);
    expected[axis] = expected[axis] - start[axis];
    for (int other = 0; other < std::ssize(part); ++other) {
      const bool reads_in_order = part[other] == 1 || index[other] == expected[other];
      if (!reads_in_order || (other != axis && part[other] != node.shape[other])) return std::nullopt;
    }
    if (!mask.empty() && mask != std::vector{part[axis] - 1 - expected[axis]}) return std::nullopt;
    starts.push_back(start);
    start[axis] = start[axis] + part[axis];
  }
  return start[axis] == node.shape[axis] ? std::optional(starts) : std::nullopt;
}

/// The part of `whole` from `start` on, unless a kernel could not take that address as a buffer.
std::optional<Home> part_of(Home whole, const Index& start, DType dtype) {
  const Expr bytes = offset_of(start, whole.strides) * size_of(dtype);
  if (bytes % kBufferAlignment != 0) return std::nullopt;
  whole.address.byte_offset = whole.address.byte_offset + bytes;
  return whole;
}

/// The strides that put a view's operand where `strides` put the view, if there are any.
std::optional<Shape> strides_under(const Graph& graph, NodeId view, const Shape& strides) {
  const Index at = axis_variables(graph[graph[view].operands[0]].shape);
  return strides_in(offset_of(*invert_view(graph, graph[view], 0, at), strides), at);
}

/// The axis of a view that steps through that axis of an operand one by one, or -1.
int axis_that_walks(const Expr& index) {
  const std::vector<int> used = variables_in(index);
  if (used.size() == 1) return used[0];
  for (const Term& term : index.terms()) {
    if (term.coefficient == 1 && term.factors.size() == 1 && term.factors[0]->kind == Atom::Kind::Variable)
      return term.factors[0]->id;
  }
  return -1;
}

/// Follows channels through all but products.
std::vector<int> channel_axes_of(const Graph& graph, std::span<const NodeId> sources) {
  std::vector<int> axes(graph.size(), -1);
  for (const NodeId id : sources) axes[id] = 1;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<node::Contract>()) continue;
    const auto* view = node.as<node::View>();
    for (size_t position = 0; position < node.operands.size() && axes[id] < 0; ++position) {
      const int axis = axes[node.operands[position]];
      axes[id] = view && axis >= 0 ? axis_that_walks(view->pieces[position].index[axis]) : axis;
    }
  }
  return axes;
}

}  // namespace

Shape strides_with_innermost(const Shape& shape, int axis) {
  Shape order = shape;
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  Shape strides = contiguous_strides(order);
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  return strides;
}

std::optional<Shape> strides_in(const Expr& offset, const Index& at) {
  Shape found;
  for (size_t axis = 0; axis < at.size(); ++axis) {
    Index step(at.size());
    step[axis] = 1;
    found.push_back(offset.substitute(step));
  }
  return offset == offset_of(at, found) ? std::optional(found) : std::nullopt;
}

Homes::Homes(const Graph& graph, std::span<const NodeId> channels_last)
    : graph_(graph), channel_axes_(channel_axes_of(graph, channels_last)) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto* input = graph[id].as<node::Input>()) {
      homes_[id] = {{{BufferRef::Kind::Input, input->position}}, graph.inputs()[input->position].strides};
    } else if (const auto* weight = graph[id].as<node::Weight>()) {
      homes_[id] = {{{BufferRef::Kind::Weight, weight->position}}, graph.weights()[weight->position].spec.strides};
    }
  }
  for (int position = 0; const auto& [spec, id] : graph.outputs())
    homes_.try_emplace(id, Home{{{BufferRef::Kind::Output, position++}}, spec.strides});

  // Any other kernel reads the parts as quickly as the whole, but a product wants one operand in memory.
  const std::vector<bool> live = graph.live_nodes();
  std::vector<bool> is_operand(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    if (!live[id] || !node.is<node::View, node::Contract>()) continue;
    if (!find_already_joined(id) && (is_operand[id] || has(id) || node.operands.size() > kMostChoices))
      join_in_place(id);
    for (const NodeId operand : node.operands) {
      if (is_operand[id] || node.is<node::Contract>()) is_operand[operand] = true;
    }
  }
}

/// As in a DenseNet, where each layer joins one more part to those of the last.
bool Homes::find_already_joined(NodeId id) {
  const Node& node = graph_[id];
  if (has(id) || !node.is<node::View>() || !has(node.operands[0])) return false;
  const auto starts = match_concatenation(graph_, node);
  const Home whole = homes_.at(node.operands[0]);
  for (size_t i = 0; starts && i < starts->size(); ++i) {
    const auto found = homes_.find(node.operands[i]);
    const auto wanted = part_of(whole, (*starts)[i], node.dtype);
    if (found == homes_.end() || !wanted || found->second.strides != whole.strides ||
        found->second.address.buffer != whole.address.buffer ||
        found->second.address.byte_offset != wanted->address.byte_offset)
      return false;
  }
  if (starts) homes_[id] = whole, joined_.insert(id);
  return starts.has_value();
}

void Homes::join_in_place(NodeId id) {
  const Node& node = graph_[id];
  const auto starts = match_concatenation(graph_, node);
  if (!starts) return;
  std::map<NodeId, Home> parts;
  for (size_t i = 0; i < starts->size(); ++i) {
    std::optional<Home> home = part_of({{}, strides_of(id)}, (*starts)[i], node.dtype);
    if (!home) return;
    NodeId part = node.operands[i];
    while (!has(part) && is_reshaping(graph_, graph_[part]) && !is_convolution_result(graph_, part)) {
      const auto strides = strides_under(graph_, part, home->strides);
      if (!strides) break;
      home->strides = *strides;
      part = graph_[part].operands[0];
    }
    // A part that no kernel computes would take a launch only to be copied.
    NodeId computed = part;
    while (is_reshaping(graph_, graph_[computed])) computed = graph_[computed].operands[0];
    const bool is_computed = !graph_[computed].operands.empty() && !graph_[computed].is<node::View>();
    if (!is_computed || has(part) || !parts.try_emplace(part, *home).second) return;
  }
  const Address whole = of(id).address;
  for (auto& [part, home] : parts) home.address = {whole.buffer, whole.byte_offset + home.address.byte_offset};
  homes_.merge(parts);
  joined_.insert(id);
}

bool Homes::place_slice(NodeId id) {
  const Node& node = graph_[id];
  if (!node.is<node::View>() || node.operands.size() != 1) return false;
  const Shape& whole = graph_[node.operands[0]].shape;
  if (whole.size() != node.shape.size() || whole == node.shape) return false;
  Index start = node.as<node::View>()->pieces[0].index;
  for (size_t axis = 0; const Expr& position : axis_variables(node.shape)) {
    start[axis] = start[axis] - position;
    if (start[axis++].has_variables()) return false;
  }
  const auto home = part_of(of(node.operands[0]), start, node.dtype);
  if (home) homes_.try_emplace(id, *home);
  return home.has_value();
}

const Home& Homes::of(NodeId id) {
  const BufferRef next{BufferRef::Kind::Scratch, static_cast<int>(temporaries_.size())};
  const auto [entry, is_new] = homes_.try_emplace(id, Home{{next}, strides_of(id)});
  if (is_new) temporaries_.push_back(product(graph_[id].shape) * size_of(graph_[id].dtype));
  return entry->second;
}

Shape Homes::strides_of(NodeId id) const {
  if (const auto home = homes_.find(id); home != homes_.end()) return home->second.strides;
  const Shape& shape = graph_[id].shape;
  return channel_axes_[id] < 0 ? contiguous_strides(shape) : strides_with_innermost(shape, channel_axes_[id]);
}

std::vector<NodeId> Homes::settled() const {
  const auto ids = std::views::keys(homes_);
  return {ids.begin(), ids.end()};
}

}  // namespace burnish
