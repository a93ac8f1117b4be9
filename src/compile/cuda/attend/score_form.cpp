// The body is evaluated as far as it can be without data, with each comparison of positions taken as true and as false.
#include "compile/cuda/attend/score_form.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace burnish {
namespace {

struct ScaledSums {
  double factor = 1;
};

/// Nothing; a float or a bool; an integer made of positions; or a multiple of the product.
using Known = std::variant<std::monostate, double, Expr, ScaledSums>;

bool is_number(const Known& known, double value) {
  return std::holds_alternative<double>(known) && std::get<double>(known) == value;
}

bool holds_positions(DType dtype) { return dtype == DType::I64 || dtype == DType::I32; }

class PartialEvaluation {
 public:
  /// `assumed` has the outcomes of some comparisons.
  PartialEvaluation(const Body& body, const std::map<int, bool>& assumed) : body_(body) {
    for (const Instruction& step : body.instructions) {
      const auto outcome = assumed.find(static_cast<int>(known_.size()));
      known_.push_back(outcome == assumed.end() ? evaluate(step) : Known(outcome->second ? 1.0 : 0.0));
    }
  }

  const Known& result() const { return known_[body_.result]; }
  /// By instruction: each holds where its expression is at least zero.
  const std::map<int, Expr>& comparisons() const { return comparisons_; }

 private:
  Known evaluate(const Instruction& step) {
    switch (step.kind) {
      case Instruction::Kind::Literal:
        return holds_positions(step.dtype) ? Known(Expr(to_integer(step.constant))) : Known(to_real(step.constant));
      case Instruction::Kind::Position: return step.expr;
      case Instruction::Kind::Sums: return ScaledSums{};
      case Instruction::Kind::Apply: break;
      default: return {};
    }
    const Known a = known_[step.operands.front()];
    const Known b = known_[step.operands.back()];
    if (step.op == ScalarOp::Select)
      return std::holds_alternative<double>(a) ? known_[step.operands[is_number(a, 0) ? 2 : 1]] : Known();
    if (std::holds_alternative<Expr>(a) && std::holds_alternative<Expr>(b))
      return of_positions(step, std::get<Expr>(a), std::get<Expr>(b));
    if (std::holds_alternative<double>(a) && std::holds_alternative<double>(b)) {
      const std::array<Scalar, 2> operands = {std::get<double>(a), std::get<double>(b)};
      return to_real(rounded(apply(step.op, body_[step.operands.back()].dtype, operands), step.dtype));
    }
    const bool commutes = step.op != ScalarOp::Div && step.op != ScalarOp::Sub;
    return commutes && std::holds_alternative<double>(a) ? with_number(step, b, a) : with_number(step, a, b);
  }

  Known of_positions(const Instruction& step, const Expr& a, const Expr& b) {
    switch (step.op) {
      case ScalarOp::Cast: return holds_positions(step.dtype) ? a : Known();
      case ScalarOp::Neg: return -a;
      case ScalarOp::Add: return a + b;
      case ScalarOp::Sub: return a - b;
      case ScalarOp::Less:
      case ScalarOp::LessEqual: {
        const Expr margin = b - a - (step.op == ScalarOp::Less ? 1 : 0);
        if (provably_nonnegative(margin)) return 1.0;
        comparisons_[static_cast<int>(known_.size())] = margin;
        return {};
      }
      default: return {};
    }
  }

  static Known with_number(const Instruction& step, const Known& a, const Known& b) {
    const auto* sums = std::get_if<ScaledSums>(&a);
    const auto* number = std::get_if<double>(&b);
    if (step.op == ScalarOp::Cast) return sums && is_float(step.dtype) ? a : Known();
    if (!number) return {};
    switch (step.op) {
      case ScalarOp::And: return step.dtype == DType::Bool && *number == 0 ? b : Known();
      case ScalarOp::Or: return step.dtype == DType::Bool && *number != 0 ? b : Known();
      case ScalarOp::Add: return *number == 0 ? a : *number == -HUGE_VAL ? b : Known();
      case ScalarOp::Mul: return sums ? ScaledSums{sums->factor * *number} : Known();
      case ScalarOp::Div: return sums ? ScaledSums{sums->factor / *number} : Known();
      default: return {};
    }
  }

  const Body& body_;
  std::vector<Known> known_;
  std::map<int, Expr> comparisons_;
};

/// The constant by which `expr` grows with a variable. That is zero if it does not use it.
std::optional<int64_t> slope(const Expr& expr, int variable) {
  int64_t total = 0;
  for (const Term& term : expr.terms()) {
    if (!Expr::sum({term}).uses_variable(variable)) continue;
    if (term.factors.size() > 1 || term.factors[0]->kind != Atom::Kind::Variable) return std::nullopt;
    total += term.coefficient;
  }
  return total;
}

}  // namespace

ScoreForm::ScoreForm(const Body& body) {
  std::map<int, bool> when_seen;
  const PartialEvaluation open(body, {});
  for (const auto& [id, margin] : open.comparisons()) {
    for (const bool hides : {false, true}) {
      if (!is_number(PartialEvaluation(body, {{id, hides}}).result(), -HUGE_VAL)) continue;
      const Expr seen = hides ? -margin - 1 : margin;
      const int64_t by_key = slope(seen, Domain::kN).value_or(0);
      const auto by_query = slope(seen, Domain::kM);
      const bool uses_others =
          std::ranges::any_of(variables_in(seen), [](int v) { return v != Domain::kM && v != Domain::kN; });
      if (std::abs(by_key) != 1 || !by_query || *by_query * by_key > 0 || uses_others) continue;

      std::vector<Term> rest(seen.terms().begin(), seen.terms().end());
      std::erase_if(rest, [](const Term& term) { return Expr::sum({term}).uses_variable(Domain::kN); });
      const Expr edge = Expr::sum(std::move(rest), seen.offset()) * -by_key;
      if (by_key > 0) first_key = max(first_key.value_or(edge), edge);
      if (by_key < 0) last_key = min(last_key.value_or(edge), edge);
      when_seen[id] = !hides;
    }
  }
  const PartialEvaluation inside(body, when_seen);
  const auto* sums = std::get_if<ScaledSums>(&inside.result());
  if (sums && sums->factor > 0x1p-60 && sums->factor < 0x1p60) scale = sums->factor;
}

}  // namespace burnish
