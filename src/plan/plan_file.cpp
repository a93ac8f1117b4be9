#include "plan/plan_file.hpp"

#include "base/envelope.hpp"
#include "plan/expr_codec.hpp"

namespace burnish {
namespace archive {

template <>
struct Codec<AtomPtr> {
  static void write(Writer& writer, const AtomPtr& atom) { writer.write(*atom); }
  static AtomPtr read(Reader& reader) {
    auto atom = std::make_shared<const Atom>(reader.read<Atom>());
    Reader::check(atom->kind <= Atom::Kind::Max);
    return atom;
  }
};

void Codec<Expr>::write(Writer& writer, const Expr& expr) {
  writer.write(std::vector(expr.terms().begin(), expr.terms().end()));
  writer.write(expr.offset());
}

Expr Codec<Expr>::read(Reader& reader) {
  auto terms = reader.read<std::vector<Term>>();
  return Expr::sum(std::move(terms), reader.read<int64_t>());
}

}  // namespace archive

namespace {

/// The form follows the fields of Plan, so raise the version whenever they change.
constexpr Envelope kEnvelope{"plan", 2};

}  // namespace

std::string plan_to_bytes(const Plan& plan) { return kEnvelope.seal(archive::encode(plan)); }

Plan plan_from_bytes(std::string_view bytes) {
  Plan plan = archive::decode<Plan>(kEnvelope.open(bytes));
  validate(plan);
  return plan;
}

}  // namespace burnish
