#include "train/task.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "base/error.hpp"
#include "base/progress.hpp"

namespace burnish::train {
namespace {

/// Some of a set's examples, handed out a batch at a time, in a new order in each pass over them.
class Feed {
 public:
  /// All of them, or those with one label.
  Feed(const Examples& examples, const Model& model, std::optional<uint64_t> seed, std::optional<int64_t> label = {})
      : examples_(examples), model_(model), seed_(seed), stream_(label.value_or(0)) {
    for (int64_t i = 0; i < examples.count(); ++i) {
      if (!label || examples.labels[i] == *label) members_.push_back(i);
    }
  }

  int64_t count() const { return std::ssize(members_); }
  int64_t whole_batches() const { return count() / model_.batch; }

  Tensors for_step(int64_t step, const char* name) {
    if (const int64_t pass = step / whole_batches(); seed_ && pass != pass_) {
      pass_ = pass;
      std::seed_seq words{*seed_, *seed_ >> 32, stream_, static_cast<uint64_t>(pass)};
      std::mt19937_64 random(words);
      std::ranges::sort(members_);
      std::ranges::shuffle(members_, random);
    }
    return from(step % whole_batches() * model_.batch, name);
  }

  /// The labels, and the images under `name`. Past the last example it starts again.
  Tensors from(int64_t first, const char* name) const {
    const auto [height, width, channels] = model_.image;
    const HostTensor images = HostTensor::zeros(DType::U8, {model_.batch, height, width, channels});
    const HostTensor labels = HostTensor::zeros(DType::I64, {model_.batch});
    for (int64_t i = 0; i < model_.batch; ++i) {
      const int64_t member = members_[(first + i) % count()];
      std::memcpy(images.data.get() + i * model_.image.bytes(), examples_.image(member).data(), model_.image.bytes());
      labels.set(i, examples_.labels[member]);
    }
    return {{name, images}, {kLabels, labels}};
  }

 private:
  const Examples& examples_;
  Model model_;
  std::optional<uint64_t> seed_;
  uint64_t stream_;
  std::vector<int64_t> members_;
  int64_t pass_ = -1;
};

Feed training_feed(const Dataset& data, const Model& model, const Sampling& sampling,
                   std::optional<int64_t> label = {}) {
  Feed feed(data.training, model, sampling.shuffles ? std::optional(sampling.seed) : std::nullopt, label);
  if (feed.whole_batches() == 0) {
    throw InputError("a batch of {} is more than the {} images to train on{}: lower --batch", model.batch, feed.count(),
                     label ? fmt::format(" in '{}'", data.classes[*label]) : "");
  }
  return feed;
}

/// Images that training has not seen, if there are any.
Feed showing_feed(const Dataset& data, const Model& model, std::optional<int64_t> label = {}) {
  Feed unseen(data.test, model, std::nullopt, label);
  return unseen.count() > 0 ? unseen : Feed(data.training, model, std::nullopt, label);
}

report::Pictures::Picture first_picture(const HostTensor& images, std::string caption) {
  const int64_t bytes = images.count() / images.shape[0];
  const auto* first = reinterpret_cast<const uint8_t*>(images.data.get());
  return {
      std::move(caption), static_cast<int>(images.shape[2]), static_cast<int>(images.shape[1]), {first, first + bytes}};
}

class Classification final : public Task {
 public:
  Classification(const Model& model, const Dataset& data, const Sampling& sampling)
      : data_(data),
        batch_(model.batch),
        seed_(sampling.seed),
        feed_(training_feed(data, model, sampling)),
        shown_(showing_feed(data, model)) {
    if (data.classes.size() < 2)
      throw InputError("the data has only the class '{}', and needs two or more", data.classes[0]);
    if (!sampling.domains.empty()) throw InputError("--domains applies to cyclegan, not to {}", model.network->name);
  }

  int64_t steps_per_epoch() const override { return feed_.whole_batches(); }

  Tensors batch(int64_t step) override {
    Tensors tensors = feed_.for_step(step, kImages);
    std::seed_seq words{seed_, seed_ >> 32, static_cast<uint64_t>(step)};
    (tensors[kSeed] = HostTensor::zeros(DType::I64, {})).set(0, static_cast<int64_t>(std::mt19937_64(words)()));
    return tensors;
  }

  std::optional<double> accuracy(Trainer& trainer) const override {
    if (data_.test.count() == 0) return std::nullopt;
    Progress progress("testing", shown_.count());
    double right = 0;
    for (int64_t first = 0; first < shown_.count(); first += batch_) {
      const Tensors batch = shown_.from(first, kImages);
      const HostTensor predictions = trainer.predict(batch).at(kPredictions);
      const int64_t fresh = std::min(batch_, shown_.count() - first);
      for (int64_t i = 0; i < fresh; ++i) right += predictions.get(i) == batch.at(kLabels).get(i) ? 1 : 0;
      progress.advance(fresh);
    }
    return right / shown_.count();
  }

  std::vector<report::Pictures> samples(Trainer& trainer) const override {
    const int64_t wanted = std::min<int64_t>(12, shown_.count());
    report::Pictures row;
    for (int64_t i = 0; i < wanted; ++i) {  // from far apart, since a folder's classes come one after another
      const Tensors batch = shown_.from(i * shown_.count() / wanted, kImages);
      const std::string& said = data_.classes[to_integer(trainer.predict(batch).at(kPredictions).get(0))];
      const std::string& truth = data_.classes[to_integer(batch.at(kLabels).get(0))];
      row.pictures.push_back(
          first_picture(batch.at(kImages), said == truth ? said : fmt::format("{}, but it is {}", said, truth)));
    }
    return {row};
  }

 private:
  const Dataset& data_;
  int64_t batch_;
  uint64_t seed_;
  Feed feed_, shown_;
};

class Translation final : public Task {
 public:
  Translation(const Model& model, const Dataset& data, const Sampling& sampling)
      : names_(sampling.domains.empty() ? data.classes : sampling.domains) {
    for (const std::string& name : names_) {
      const auto found = std::ranges::find(data.classes, name);
      if (names_.size() != 2 || names_[0] == names_[1] || found == data.classes.end())
        throw InputError("cyclegan needs two domains: give --domains A,B with two of {}",
                         fmt::join(data.classes, ", "));
      feeds_.push_back(training_feed(data, model, sampling, found - data.classes.begin()));
      shown_.push_back(showing_feed(data, model, found - data.classes.begin()));
    }
  }

  int64_t steps_per_epoch() const override { return std::max(feeds_[0].whole_batches(), feeds_[1].whole_batches()); }

  Tensors batch(int64_t step) override {
    Tensors tensors;
    for (const int side : {0, 1}) tensors.merge(feeds_[side].for_step(step, kDomainImages[side]));
    return tensors;
  }

  std::optional<double> accuracy(Trainer& /*trainer*/) const override { return std::nullopt; }

  std::vector<report::Pictures> samples(Trainer& trainer) const override {
    std::vector<report::Pictures> rows(std::min<int64_t>(4, std::max(shown_[0].count(), shown_[1].count())));
    for (int64_t first = 0; report::Pictures& row : rows) {
      Tensors images;
      for (const int side : {0, 1}) images.merge(shown_[side].from(first, kDomainImages[side]));
      images.merge(trainer.predict(images));
      for (const int side : {0, 1}) {
        row.pictures.push_back(first_picture(images.at(kDomainImages[side]), names_[side]));
        row.pictures.push_back(first_picture(images.at(kTranslated[side]), "as " + names_[1 - side]));
        row.pictures.push_back(first_picture(images.at(kCycled[side]), "and back"));
      }
      ++first;
    }
    return rows;
  }

 private:
  std::vector<std::string> names_;
  std::vector<Feed> feeds_, shown_;
};

}  // namespace

std::unique_ptr<Task> make_task(const Model& model, const Dataset& data, const Sampling& sampling) {
  if (model.network->translates) return std::make_unique<Translation>(model, data, sampling);
  return std::make_unique<Classification>(model, data, sampling);
}

}  // namespace burnish::train
