#pragma once

#include "compile/emit/body.hpp"

namespace burnish {

/// What can be proved about the scores of a product over (batch, query, key) from their body alone.
struct ScoreForm {
  /// Over Domain::kM, and never decreasing with it. The scores of the keys outside them are minus infinity.
  std::optional<Expr> first_key, last_key;
  /// If the other scores are just the products times this, which is positive.
  std::optional<double> scale;

  explicit ScoreForm(const Body& body);
};

}  // namespace burnish
