#include <burnish/policy.h>

#if HEAD_ROOM
static const double kReserve = 1.2;  // of memory for each token of a new prompt
static const double kSpare = 0.02;   // the share of memory that is never promised
static const double kMemory = 0.1;   // the price of a token that a replica holds
#endif
#if GROWTH
static const double kGrowth = 20;  // tokens kept free for each request in flight
#endif
#if BEST_FIT
static const double kPacking = 0.3;  // takes back that price once memory is short
#endif
#if LATE_BINDING
static const double kMostUnread = 300;  // a replica with more prompt tokens to read is sent nothing
#endif
#if STALL_LIMIT
static const double kMostStalled = 150000;  // of a prompt's tokens times the requests that must wait while it is read
#endif
#if LEARNED_ANSWERS
static const double kMemoryPrice = 0.004;  // of holding a token for a step, in tokens of prompt
#endif
#if LONG_IN_TURN
static const double kLongWork = 4000;  // more counts as no more
#endif
#if AGEING
static const double kAgeing = 4;  // tokens forgiven for a second of waiting
#endif
#if UNREAD_PROMPTS
static const double kUnread = 1;  // the price of a token that a replica has still to read
#endif
#if FEW_STALLED
static const double kStall = 0.5;  // the price of a token, for each request that must wait while it is read
#endif
#if JOIN_THE_CROWD
static const double kShortPrompt = 500;  // a shorter one prefers a replica where many requests run
#endif
#if PREFIX_AFFINITY
static const double kAffinity = 2;  // the worth of a token that is likely to be cached
#endif
static const double kSharing = 100;  // the price of a request in flight

#if LEARNED_ANSWERS
// For each quarter of an octave of prompts: how many have finished, and the mean memory that they held over their
// steps.
static double finished[128], token_steps[128];

static int class_of(const BurnishRequest* request) {
  const uint32_t tokens = request->prompt_tokens + 4;
  const int octave = 31 - __builtin_clz(tokens);
  return 4 * octave + (tokens >> (octave - 2) & 3);
}

void route_learn(double now, const BurnishRequest* request) {
  const int at = class_of(request);
  const double held = request->generated_tokens * (request->prompt_tokens + request->generated_tokens / 2.0);
  if (finished[at] < 200) ++finished[at];
  token_steps[at] += (held - token_steps[at]) / finished[at];
}

#endif
#if SHORTEST_FIRST
double route_priority(const BurnishRequest* request) {
  double work = request->prompt_tokens;
#if LEARNED_ANSWERS
  const int at = class_of(request);
  const double guess = 200 * (request->prompt_tokens + 100.0);  // counts as three that have finished
  work += kMemoryPrice * (finished[at] * token_steps[at] + 3 * guess) / (finished[at] + 3);
#endif
#if LONG_IN_TURN
  if (work > kLongWork) work = kLongWork;
#endif
#if AGEING
  work += kAgeing * request->arrival;
#endif
  return work;
}

#endif
#if PREFIX_AFFINITY
#else
bool route_reads_prefixes(void) { return false; }

#endif
#if HEAD_ROOM
// The tokens that a replica holds or is about to. Of preempted requests, only their number is known.
static double committed(const BurnishReplica* replica) {
  double queued = (double)replica->metrics.waiting * replica->in_flight_prompt_tokens / replica->in_flight;
  if (queued < replica->pending_prompt_tokens) queued = replica->pending_prompt_tokens;
  double tokens = replica->metrics.kv_usage * replica->metrics.kv_tokens + queued;
#if GROWTH
  tokens += kGrowth * replica->in_flight;
#endif
  return tokens;
}

#endif
int32_t route(double now, const BurnishRequest* request, const BurnishReplica* replicas, int32_t count) {
  static uint32_t turn;  // ties go round
  int32_t best = BURNISH_HOLD;
  double least = 1e300;
  for (int32_t left = count, at = turn % count; left > 0; --left, at = at + 1 == count ? 0 : at + 1) {
    const BurnishReplica* replica = &replicas[at];
    double price = kSharing * replica->in_flight;
#if HEAD_ROOM
    // An idle replica takes anything, or a very long prompt would be held for ever.
    if (replica->in_flight > 0 && replica->metrics.kv_tokens > 0) {
      const double tokens = committed(replica);
      if (tokens + kReserve * request->prompt_tokens > (1 - kSpare) * replica->metrics.kv_tokens) continue;
#if LATE_BINDING
      if (replica->pending_prompt_tokens > kMostUnread) continue;
#endif
#if STALL_LIMIT
      if ((double)request->prompt_tokens * replica->in_flight > kMostStalled) continue;
#endif
      price += kMemory * tokens;
#if BEST_FIT
      price -= kPacking * tokens * replica->metrics.kv_usage * replica->metrics.kv_usage;
#endif
    }
#endif
#if UNREAD_PROMPTS
    price += kUnread * replica->pending_prompt_tokens;
#endif
#if FEW_STALLED
    price += kStall * request->prompt_tokens * replica->in_flight;
#endif
#if JOIN_THE_CROWD
    price -= kStall * kShortPrompt * replica->in_flight;
#endif
#if PREFIX_AFFINITY
    price -= kAffinity * replica->matched_prefix_tokens;
#endif
    if (price < least) {
      least = price;
      best = at;
    }
  }
  if (best != BURNISH_HOLD) turn = best + 1;
  return best;
}
