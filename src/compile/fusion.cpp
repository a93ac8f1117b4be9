#include "compile/fusion.hpp"

#include <algorithm>
#include <ranges>

#include "compile/cuda/attend/attend.hpp"
#include "compile/cuda/convolve/convolve.hpp"
#include "compile/cuda/windows.hpp"
#include "compile/grouping.hpp"
#include "compile/homes.hpp"
#include "compile/legalize.hpp"
#include "graph/algebra.hpp"

namespace burnish {
namespace {

std::vector<std::string> layers_of(const Graph& graph) {
  std::vector<std::string> layers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto& tag = graph[id].tag;
    if (!tag || tag->layer.empty() || graph[id].is<node::Literal>()) continue;
    if (std::ranges::find(layers, tag->layer) == layers.end()) layers.push_back(tag->layer);
  }
  return layers;
}

std::vector<NodeId> all_convolutions(const Graph& graph) {
  std::vector<NodeId> results;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto form = graph[id].is<node::Contract>() ? match_convolution(graph, id) : std::nullopt;
    if (form) results.push_back(form->result);
  }
  return results;
}

class Cutter {
 public:
  Cutter(const Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        hints_(hints_of(graph.symbols())),
        homes_(graph, target.kind == DeviceKind::Cpu ? all_convolutions(graph) : channels_last_convolutions(graph)) {}

  Partition cut() && {
    // An output is written where it is computed, unless its node has another home: then it is a copy.
    for (int position = 0; const auto& [spec, id] : graph_.outputs()) {
      const Home home{{{BufferRef::Kind::Output, position++}}, spec.strides};
      if (homes_.of(id).address.buffer != home.address.buffer)
        add_call(id, home, {map_domain(spec.shape, memory_order(spec.strides, hints_)), {id}});
    }
    const std::vector<AttentionForm> attentions = fused_attentions(graph_, target_);
    std::vector<NodeId> stored = homes_.settled();
    std::ranges::copy(folds_behind_scores(attentions), std::back_inserter(stored));
    Grouper grouper(graph_, stored);
    Groups groups;
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (!grouper.is_stored(id) || graph_[id].is<node::Input, node::Weight>() || homes_.is_joined_in_place(id))
        continue;
      groups[id] = grouper.grow(id, memory_order(homes_.strides_of(id), hints_));
    }
    if (target_.kind == DeviceKind::Cuda) absorb_tails(groups);
    join_attentions(attentions, groups);
    for (auto& [id, group] : std::views::reverse(groups)) {
      read_slices_in_place(id, group);
      add_call(id, Home(homes_.of(id)), std::move(group));
    }
    partition_.temporaries = homes_.temporaries();
    put_in_running_order();
    return std::move(partition_);
  }

 private:
  using Groups = std::map<NodeId, Group>;  // by root

  /// A mask or a bias may come of folds, which a softmax's kernel could take in, but not an attention's.
  std::vector<NodeId> folds_behind_scores(std::span<const AttentionForm> attentions) const {
    std::vector<NodeId> folds;
    std::set<NodeId> seen;
    for (const AttentionForm& form : attentions) {
      for (std::vector<NodeId> pending = {form.logits}; !pending.empty();) {
        const NodeId id = pending.back();
        pending.pop_back();
        const Node& node = graph_[id];
        if (id == form.scores || !seen.insert(id).second) continue;
        const bool rivals_scores =
            node.is<node::Contract>() && product(node.shape) == product(graph_[form.scores].shape);
        if (rivals_scores || node.is<node::Reduce, node::Scan>()) folds.push_back(id);
        if (node.is<node::Map, node::View, node::Gather>())
          pending.insert(pending.end(), node.operands.begin(), node.operands.end());
      }
    }
    return folds;
  }

  /// The group that reads an attention's weights takes over all the groups that lead to them.
  static void join_attentions(std::span<const AttentionForm> attentions, Groups& groups) {
    std::set<NodeId> inner;
    for (const AttentionForm& form : attentions) inner.insert(form.inner.begin(), form.inner.end());
    for (auto& [root, group] : groups) {
      std::set<NodeId> boundaries;
      for (const NodeId id : group.boundaries) {
        const auto read = inner.contains(id) ? groups.at(id).boundaries : std::vector{id};
        boundaries.insert(read.begin(), read.end());
      }
      group.boundaries.assign(boundaries.begin(), boundaries.end());
    }
    for (const NodeId id : inner) groups.erase(id);
  }

  /// A convolution has a whole box of its result on chip, so it can go on to pool it, say, or fold its channels.
  void absorb_tails(Groups& groups) const {
    std::map<NodeId, std::vector<NodeId>> readers;
    for (const auto& [root, group] : groups) {
      for (const NodeId id : group.boundaries) readers[id].push_back(root);
    }
    const auto only_reader = [&](NodeId id) {
      const bool has_one = !homes_.has(id) && readers[id].size() == 1;
      const auto reader = has_one ? groups.find(readers[id][0]) : groups.end();
      return reader != groups.end() && reader->second.domain.suits_rows() ? reader : groups.end();
    };

    constexpr size_t kLongestChain = 5;
    std::unordered_map<std::string, size_t> verdicts;  // equal layers are weighed once
    for (const NodeId root : product_roots(groups)) {
      std::vector<std::pair<NodeId, Group>> links = {*groups.find(root)};
      for (auto next = only_reader(root); next != groups.end() && links.size() < kLongestChain;
           next = only_reader(next->first)) {
        const auto& [last, group] = links.back();
        Group joined{group.domain};
        std::ranges::set_union(group.boundaries, next->second.boundaries, std::back_inserter(joined.boundaries));
        std::erase(joined.boundaries, last);
        links.emplace_back(next->first, std::move(joined));
      }
      if (links.size() == 1) continue;

      std::vector<Graph> chain;
      chain.reserve(links.size());
      for (const auto& [id, group] : links) chain.push_back(graph_of(id, homes_.strides_of(id), group));
      const auto [verdict, is_new] = verdicts.try_emplace(chain.back().text());
      if (is_new) verdict->second = best_to_absorb(chain, target_);
      for (size_t i = 0; i < verdict->second; ++i) groups.erase(links[i].first);
      groups[links[verdict->second].first] = links[verdict->second].second;
    }
  }

  static std::vector<NodeId> product_roots(const Groups& groups) {
    std::vector<NodeId> roots;
    for (const auto& [root, group] : groups) {
      if (group.domain.kind == Domain::Kind::Product) roots.push_back(root);
    }
    return roots;
  }

  /// Kernels that differ only in which slice they read, such as the steps of a recurrence, are then one kernel.
  void read_slices_in_place(NodeId root, Group& group) {
    std::map<NodeId, std::set<NodeId>> users;
    for (std::vector<NodeId> pending = {root}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (std::ranges::binary_search(group.boundaries, id)) continue;
      for (const NodeId operand : graph_[id].operands) {
        if (!users.contains(operand)) pending.push_back(operand);
        users[operand].insert(id);
      }
    }
    for (NodeId& id : group.boundaries) {
      while (users[id].size() == 1 && !users[id].contains(root) && homes_.place_slice(*users[id].begin()))
        id = *users[id].begin();
    }
  }

  Graph graph_of(NodeId root, const Shape& strides, const Group& group) const {
    std::vector<std::pair<NodeId, Shape>> boundaries;
    boundaries.reserve(group.boundaries.size());
    for (const NodeId id : group.boundaries) boundaries.emplace_back(id, homes_.strides_of(id));
    return extract(graph_, root, strides, boundaries);
  }

  void add_call(NodeId root, const Home& home, Group group) {
    if (product(graph_[root].shape) == 0) return;
    Partition::Call call{.output = home.address};
    for (const NodeId id : group.boundaries) call.inputs.push_back(homes_.of(id).address);
    Region region{graph_of(root, home.strides, group), std::move(group.domain)};
    call.layers = layers_of(region.graph);
    const auto [entry, is_new] = known_.try_emplace(region.graph.text(), partition_.regions.size());
    if (is_new) partition_.regions.push_back(std::move(region));
    call.region = entry->second;
    partition_.calls.push_back(std::move(call));
  }

  /// Both lists were made from the outputs backwards.
  void put_in_running_order() {
    std::ranges::reverse(partition_.calls);
    std::ranges::reverse(partition_.regions);
    for (Partition::Call& call : partition_.calls) {
      call.region = static_cast<int>(partition_.regions.size()) - 1 - call.region;
    }
  }

  const Graph& graph_;
  const Target& target_;
  std::vector<int64_t> hints_;
  Homes homes_;
  std::unordered_map<std::string, int> known_;
  Partition partition_;
};

}  // namespace

Partition fuse(const Graph& graph, const Target& target) {
  const Graph legal = legalize(reorder(graph).graph, target);
  Partition partition = Cutter(legal, target).cut();
  partition.requirements = legal.requirements();
  return partition;
}

}  // namespace burnish
