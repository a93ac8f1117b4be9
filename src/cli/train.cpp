#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/table.hpp"
#include "cli/commands.hpp"
#include "cli/duration.hpp"
#include "cli/options.hpp"
#include "cli/run_folder.hpp"
#include "refine/interrupt.hpp"
#include "train/training_report.hpp"

namespace burnish::cli {
namespace {

class Train final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<std::string> names;
    for (const train::Network& network : train::networks()) names.emplace_back(network.name);
    return {
        {"NETWORK", &network_, "The network", names},
        {"--data", &data_, "A folder of IDX files, of CIFAR's binary files, or of folders of images", {}, true},
        {"--device", &device_, "cpu, cuda or cuda:N. The GPU if there is one"},
        {"--dtype", &dtype_, "float32, or bfloat16 for mixed precision"},
        {"--allow-tf32", &recipe_.model.allows_tf32, "Let float32 products round their operands to TF32"},
        {"--epochs", &recipe_.epochs, "Passes over the data"},
        {"--steps", &last_step_, "Stop after this step. The same command with a later one goes on"},
        {"--batch", &batch_, "Images in a step: 128, or 1 for cyclegan"},
        {"--optimizer", &optimizer_, "The optimiser", {"sgd", "adam", "adamw"}},
        {"--lr", &rate_, "The learning rate. The network's usual one"},
        {"--schedule", &schedule_, "How the learning rate changes over the epochs", {"cosine", "constant"}},
        {"--momentum", &momentum_, "SGD's momentum, or Adam's first beta: 0.9, or 0.5 for cyclegan"},
        {"--weight-decay", &weight_decay_, "0, or 0.01 for adamw"},
        {"--dropout", &recipe_.model.dropout, "The rate in vgg16's dense layers"},
        {"--width", &recipe_.model.width, "Channels of the first convolution. All layers scale with it"},
        {"--image-size", &image_size_, "The side to which a folder's images are scaled. The first one's, up to 256"},
        {"--domains", &domains_, "A,B: the two classes that cyclegan translates between"},
        {"--seed", &seed_, "Of the first weights, the order of the images and dropout"},
        {"--no-shuffle", &keeps_order_, "Take the images in the order of their files"},
        {"--memory", &gibibytes_, "The most GiB to use on the device. Nine tenths of what is free"},
        {"--checkpoint-every", &checkpoint_interval_, "Time between checkpoints, such as 90s or 5m"},
        {"-o,--output", &output_, "The folder for the checkpoint and the report. The network's name with .burnish"},
        {"--force", &force_, "Start again, and replace the results in the folder"},
    };
  }

  Outcome run() override {
    settle_recipe();
    const double checkpoint_seconds = parse_duration(checkpoint_interval_, "--checkpoint-every");
    Device& device = Device::open(device_);
    const train::Dataset data = train::read_dataset(data_, image_size_);
    recipe_.model.image = data.shape;
    recipe_.model.classes = std::ssize(data.classes);
    const std::unique_ptr<train::Task> task = train::make_task(recipe_.model, data, recipe_.sampling);
    // The rest is left for the kernels themselves, oneDNN's workspace and the checkpoint.
    const double available = std::min(0.9 * device.free_bytes(), gibibytes_.value_or(INFINITY) * (1 << 30));
    train::StepPlans plans = train::plans_that_fit(recipe_.model, recipe_.optimizer, device.target(), available);
    const int64_t bytes = plans.bytes();

    if (output_.empty()) output_ = network_ + ".burnish";
    const RunFolder folder(output_, recipe_.identity() + data.identity(), {kCheckpointFile, kReportFile}, force_);
    train::Trainer trainer(std::move(plans), device, seed_);
    const train::Training training =
        train::train(recipe_, *task, trainer,
                     {folder / kCheckpointFile, checkpoint_seconds, last_step_, refine::catch_interrupts()});
    write_file(folder / kReportFile, train::training_report(recipe_, training, device.target()).html());

    Outcome outcome = outcome_of(training, folder);
    outcome.json.update({{"device", device.target().name}, {"memory_bytes", bytes}});
    return outcome;
  }

 private:
  static constexpr const char* kCheckpointFile = "checkpoint.safetensors";
  static constexpr const char* kReportFile = "report.html";

  static void check_range(std::string_view option, std::optional<double> value, double least, double most) {
    if (value) within(option, *value, least, most);
  }

  /// Checks the options, and fills in those that follow from the network or the optimiser.
  void settle_recipe() {
    check_range("--epochs", recipe_.epochs, 1, 1e9);
    check_range("--steps", last_step_, 0, INFINITY);
    check_range("--batch", batch_, 1, 1e9);
    check_range("--lr", rate_, 0, 1e9);
    check_range("--momentum", momentum_, 0, 0.9999);
    check_range("--weight-decay", weight_decay_, 0, 1e9);
    check_range("--dropout", recipe_.model.dropout, 0, 1);
    check_range("--width", recipe_.model.width, 1, 4096);
    check_range("--image-size", image_size_, 8, 4096);
    check_range("--memory", gibibytes_, 0, INFINITY);
    const std::optional<DType> dtype = parse_dtype(dtype_);
    if (dtype != DType::F32 && dtype != DType::BF16)
      throw InputError("--dtype must be float32 or bfloat16 for training, but is '{}'", dtype_);

    using Kind = ops::Optimizer::Kind;
    const Kind kind = optimizer_ == "sgd" ? Kind::Sgd : optimizer_ == "adam" ? Kind::Adam : Kind::AdamW;
    const train::Network& network = *std::ranges::find(train::networks(), network_, &train::Network::name);
    recipe_.model.network = &network;
    recipe_.model.dtype = *dtype;
    recipe_.model.batch = batch_.value_or(network.batch);
    recipe_.optimizer = {.kind = kind,
                         .momentum = momentum_.value_or(network.momentum),
                         .weight_decay = weight_decay_.value_or(kind == Kind::AdamW ? 0.01 : 0)};
    recipe_.rate = rate_.value_or(kind == Kind::Sgd ? 10 * network.rate : network.rate);
    recipe_.decays = schedule_ == "cosine";
    recipe_.sampling = {static_cast<uint64_t>(seed_), !keeps_order_};
    for (const auto name : std::views::split(domains_, ','))
      recipe_.sampling.domains.emplace_back(name.begin(), name.end());
  }

  Outcome outcome_of(const train::Training& training, const RunFolder& folder) const {
    Table table{{"What", "Value", "Note"}};
    for (const auto& [label, value, note] : train::training_figures(recipe_, training).figures)
      table.rows.push_back({label, value, note});
    Outcome outcome{train::training_json(recipe_, training), table.text()};
    const std::string checkpoint = folder / kCheckpointFile;
    outcome.json.update({{"checkpoint", checkpoint}, {"report", folder / kReportFile}});
    outcome.text += fmt::format("\nCheckpoint: {}\nReport: {}\n", checkpoint, (folder / kReportFile).string());
    if (training.end == train::Training::End::Finished) return outcome;

    const std::string kept = training.saved_step
                                 ? fmt::format("{} has the weights after step {}", checkpoint, *training.saved_step)
                                 : "There is no checkpoint";
    const std::string error = training.end == train::Training::End::Diverged
                                  ? fmt::format("the loss diverged at step {}. {}. Train with a lower --lr",
                                                training.history.steps() + 1, kept)
                                  : fmt::format("interrupted. {}: run the same command to resume", kept);
    report_progress(fmt::format("burnish: {}", error));
    outcome.json["error"] = error;
    outcome.failed = true;
    return outcome;
  }

  train::Recipe recipe_;
  std::string network_, device_, domains_;
  std::filesystem::path data_, output_;
  std::string dtype_ = "float32", optimizer_ = "adam", schedule_ = "cosine", checkpoint_interval_ = "60s";
  std::optional<int64_t> last_step_, batch_, image_size_;
  std::optional<double> rate_, momentum_, weight_decay_, gibibytes_;
  int64_t seed_ = 0;
  bool keeps_order_ = false, force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_train() { return std::make_unique<Train>(); }

}  // namespace burnish::cli
