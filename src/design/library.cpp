#include "design/library.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "design/constants.hpp"

namespace burnish::design {
namespace {

/// In the order of their files' names.
constexpr std::array<std::string_view, 3> kSources = {
#include "mechanism_library.inc"
};

const std::vector<Mechanism> kRoutingMechanisms = {
    {"HEAD_ROOM", "restarted_share", "holding requests until a replica has room for them should prevent restarts"},
    {"SHORTEST_FIRST",
     "blocked_share",
     "offering the shortest prompt first should end head-of-line blocking",
     "",
     {"HEAD_ROOM"}},
    {"LEARNED_ANSWERS",
     "blocked_share",
     "ordering by work, with the length of answers learned for each size of prompt, should clear queues sooner",
     "kMemoryPrice",
     {"HEAD_ROOM", "SHORTEST_FIRST"}},
    {"AGEING",
     "starved_share",
     "letting a request gain priority as it waits should shorten the tail",
     "kAgeing",
     {"HEAD_ROOM", "SHORTEST_FIRST"}},
    {"LONG_IN_TURN",
     "starved_share",
     "serving all long requests in turn should shorten the tail",
     "kLongWork",
     {"HEAD_ROOM", "SHORTEST_FIRST"}},
    {"GROWTH",
     "restarted_share",
     "keeping room for each answer in flight to grow should prevent restarts",
     "kGrowth",
     {"HEAD_ROOM"}},
    {"BEST_FIT",
     "stranded_kv_share",
     "filling the fullest replica that has room should leave gaps that long prompts fit",
     "kPacking",
     {"HEAD_ROOM"}},
    {"LATE_BINDING",
     "imbalance_share",
     "holding requests while a replica reads should keep them from queueing behind a long prompt",
     "kMostUnread",
     {"HEAD_ROOM"}},
    {"STALL_LIMIT",
     "imbalance_share",
     "holding a long prompt until few requests run should stall fewer answers",
     "kMostStalled",
     {"HEAD_ROOM", "SHORTEST_FIRST"}},
    {"UNREAD_PROMPTS", "imbalance_share", "avoiding replicas that have prompts still to read should even out the work",
     "kUnread"},
    {"FEW_STALLED", "imbalance_share", "sending long prompts where few requests run should stall fewer answers",
     "kStall"},
    {"JOIN_THE_CROWD",
     "imbalance_share",
     "gathering short prompts where many requests run should leave quiet replicas for long ones",
     "kShortPrompt",
     {"HEAD_ROOM", "FEW_STALLED"}},
    {"PREFIX_AFFINITY", "missed_prefix_share", "sending a prompt where its prefix went should save computing it",
     "kAffinity"},
};

const std::vector<Mechanism> kSchedulingMechanisms = {
    {"SHORTEST_FIRST", "blocked_share", "starting the shortest prompt first should end head-of-line blocking"},
    {"AGEING",
     "starved_share",
     "letting a request gain priority as it waits should shorten the tail",
     "kAgeing",
     {"SHORTEST_FIRST"}},
    {"LONG_IN_TURN",
     "starved_share",
     "serving all long prompts in turn should shorten the tail",
     "kLongPrompt",
     {"SHORTEST_FIRST"}},
    {"RESUME_FIRST",
     "restarted_share",
     "resuming a preempted request first should find its blocks still cached",
     "kResumed",
     {"SHORTEST_FIRST"}},
    {"SMALL_CHUNKS", "mean_seconds", "reading prompts in small chunks should hide them in steps that wait for memory",
     "kChunk"},
    {"SHARED_STEP",
     "mean_seconds",
     "a chunk that shrinks as the batch grows should keep every step equally short",
     "",
     {"SMALL_CHUNKS"}},
    {"CATCH_UP",
     "blocked_share",
     "larger chunks while memory is free should fill the batch sooner",
     "kCatchUp",
     {"SMALL_CHUNKS"}},
    {"BATCH_LIMIT", "restarted_share", "a limit on running requests should prevent restarts", "kMostRunning"},
    {"GROWTH", "restarted_share", "keeping room for each running answer to grow should prevent restarts", "kGrowth"},
    {"ROOM_FOR_SHORT", "blocked_share", "making long prompts leave room should let short ones start at once", "kRoom"},
    {"CHEAPEST_VICTIM", "restarted_share", "preempting the request with the fewest tokens should waste the least"},
    {"LARGEST_VICTIM", "restarted_share", "preempting the request with the most tokens should make restarts rare"},
};

const std::vector<Mechanism> kScalingMechanisms = {
    {"ARRIVAL_RATE",
     "requests_per_replica_second",
     "sizing by arrivals, which lead the requests in flight, should waste less",
     "kReplicaRate",
     {},
     true},
    {"BACKLOG", "late_share", "ordering more replicas as soon as requests queue should end spikes sooner", "kBacklog"},
    {"TREND", "late_share", "following a rise one cold start ahead should have replicas ready for it", "kLookAhead"},
    {"VOLATILITY", "unused_kv_share", "a margin that follows the load's recent swings should be small when they are",
     "kSwings"},
    {"SPARE", "late_share", "a fixed number of spare replicas should protect a small pool", "kSpare"},
    {"DEAD_BAND", "starts_per_hour", "keeping a replica that is almost needed should save cold starts", "kDeadBand"},
};

constexpr std::string_view kHeading = "// Mechanisms:";

}  // namespace

std::span<const Mechanism> mechanisms_of(Kind kind) {
  return kind == Kind::Routing      ? kRoutingMechanisms
         : kind == Kind::Scheduling ? kSchedulingMechanisms
                                    : kScalingMechanisms;
}

std::string compose(Kind kind, const Recipe& recipe) {
  std::string source =
      fmt::format("{} {}\n", kHeading, recipe.empty() ? "none" : fmt::to_string(fmt::join(recipe, " ")));
  std::istringstream lines{std::string(kSources.at(kind == Kind::Routing ? 0 : kind == Kind::Scaling ? 1 : 2))};
  std::vector<bool> conditions;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("#if ")) {
      // A condition is one name, or several with || between them.
      std::istringstream words(line);
      conditions.push_back(std::ranges::any_of(std::views::istream<std::string>(words),
                                               [&](const std::string& word) { return recipe.contains(word); }));
    } else if (line == "#else") {
      conditions.back().flip();
    } else if (line == "#endif") {
      conditions.pop_back();
    } else if (std::ranges::count(conditions, false) == 0) {
      source += line + '\n';
    }
  }
  return source;
}

std::optional<Recipe> recipe_of(Kind kind, const std::string& source) {
  const std::string heading = source.substr(0, source.find('\n')) + ' ';
  Recipe recipe;
  for (const Mechanism& mechanism : mechanisms_of(kind)) {
    if (heading.find(' ' + mechanism.name + ' ') != std::string::npos) recipe.insert(mechanism.name);
  }
  const std::vector<Constant> constants = constants_in(source);
  if (with_constants(compose(kind, recipe), constants) != with_constants(source, constants)) return std::nullopt;
  return recipe;
}

}  // namespace burnish::design
