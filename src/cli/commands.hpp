#pragma once

#include "cli/command.hpp"

// X(name, summary), in the order of --help. src/cli/NAME.cpp defines make_NAME().
#define BURNISH_COMMANDS(X)                                                              \
  X(tune, "Turn a model into verified, tuned kernels, and write an engine")              \
  X(run, "Run an engine on .npy files")                                                  \
  X(inspect, "Show a model's layers, parameters, FLOPs, bytes and floor")                \
  X(check, "Judge and time a kernel that anyone wrote")                                  \
  X(mcp, "Offer the refinement loop to a coding agent, over the Model Context Protocol") \
  X(train, "Train a network on generated kernels")                                       \
  X(astra, "Write a model's training or inference step as ASTRA-sim input")              \
  X(simulate, "Simulate a cluster that serves a language model")                         \
  X(calibrate, "Fit the simulator to your own measurements")                             \
  X(capacity, "Find the cheapest deployment that meets latency objectives")              \
  X(serve, "Run the gateway in front of OpenAI-style servers")                           \
  X(autoscale, "Scale a live deployment, or replay a history")                           \
  X(design, "Invent a routing, scheduling or scaling policy")                            \
  X(doctor, "Show what was found on this machine, and how to fix what was not")

namespace burnish::cli {

#define BURNISH_DECLARE(name, summary) std::unique_ptr<Command> make_##name();
BURNISH_COMMANDS(BURNISH_DECLARE)
#undef BURNISH_DECLARE

}  // namespace burnish::cli
