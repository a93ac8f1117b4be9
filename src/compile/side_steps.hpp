#pragma once

#include "plan/plan.hpp"

namespace burnish {

/// Moves small launches that need only the plan's inputs and weights, such as repacks of filters, to the side stream,
/// a few layers ahead of their use. Call it before scratch buffers are shared.
void run_ahead_on_side(Plan& plan);

}  // namespace burnish
