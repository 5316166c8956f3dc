#pragma once

#include <plait/core/options.hpp>
#include <plait/core/run.hpp>
#include <plait/neuro/model.hpp>
#include <plait/neuro/pooling.hpp>

#include <optional>

/// Whole jobs, from sources to sinks. Data are streamed in batches, each rank reading its own tile.
/// Every call is collective, and an empty source or sink leaves its part out.
namespace plait::neuro {

/// Images are [N, H, W, C], [H, W, C], [N, H, W] or [H, W]. Of three axes the last is the channels
/// if it is at most 4 or as many as the dictionary has. `options.rows` keeps the first images.
struct DataFile {
  io::Source source;
  io::ReadOptions options;
  /// It holds signals: [time, channels], [time] or [N, time, channels]. `options.rows` then keeps
  /// the start of its first axis, and `options.match` orders a table's named channels.
  /// `encode_file` takes both this and the channels from the model.
  bool signal = false;
};

struct EncodeOptions {
  SolverOptions solver;
  Distribution distribution;
  ProgressOptions progress;
  /// Images that settle together; 0 chooses by their size.
  Index batch = 0;
  /// Zero where a pixel is missing. It may have one image for all, and one channel for all.
  io::Source mask;
  /// Codes of `layer` to start from.
  io::Source start;
  /// The true images, to score the reconstruction against.
  io::Source reference;
  /// Outputs: the codes of `layer`, and the reconstruction in the units of the data.
  io::Sink codes;
  io::Sink reconstruction;
  int layer = 0;
  /// What a .pvp file of codes is.
  bool dense_pvp = false;
  /// If set, `codes` gets pooled codes, and the images of a folder may differ in size. A signal's
  /// grid has one row.
  std::optional<Pooling> pooling{};
  /// Output: the images' labels, such as the subfolders that they lie in.
  io::Sink labels{};
  /// λ for each atom of a lone layer, or in the shape of the codes for each unit. It may then have
  /// one image for all, and one atom for all.
  io::Source lambdas{};
  /// Gives the result this rank's active units.
  bool lists_units = false;
};
OptionList options_of(EncodeOptions& all);

/// Codes without their zeros.
struct ActiveUnits {
  /// [N, site rows, site columns, atoms].
  Shape shape;
  /// In an array of that shape, row-major.
  std::vector<Index> places;
  std::vector<double> values;
};

struct EncodeResult {
  /// Of images that differ in size, the least rows and columns.
  BatchShape shape;
  GridShape grid;
  /// Summed over the batches; `steps` is the most that one took.
  Settled settled;
  /// Without reading and writing.
  double seconds = 0;
  /// Mean squared differences from the reference. Missing pixels of the input count as zero.
  std::optional<double> input_error, reconstruction_error;
  ActiveUnits units{};
};

template <class T>
EncodeResult encode_file(const Exec& exec, const Model<T>& model, const DataFile& data,
                         const EncodeOptions& options = {});

struct DecodeOptions {
  Distribution distribution;
  /// The one that the codes are of.
  int layer = 0;
  /// Of the images; by default the largest that have such codes.
  std::optional<Plane> size{};
  io::Sink images;
};
OptionList options_of(DecodeOptions& all);

/// What codes stand for, in the units of the data, but without the local mean and the
/// standardising, of which codes hold nothing. Returns the shape of the images.
template <class T>
BatchShape decode_file(const Exec& exec, const Model<T>& model, const io::Source& codes,
                       const DecodeOptions& options);

struct TrainingOptions {
  Index updates = 300;
  Index batch = 16;
  /// Each sample is a random part of this size, or less if the images are smaller. Zero takes
  /// whole images. By default it is that of defaults.hpp.
  std::optional<Plane> crop{};
  /// Replaces the model's scale by the one that gives the first batches a unit mean square.
  bool fit_scale = true;
  SolverOptions solver{.steps = 40, .tolerance = 0};
  LearningOptions learning{.rate_half_life = 70};
  Distribution distribution;
  CheckpointOptions checkpoint;
  ProgressOptions progress;
  /// Every update takes all images whole, and ten steps on a working set carry their codes on. That
  /// is the default for up to 2¹⁸ pixels, if the crop, the batch and the solver are left as they
  /// are; for clips, only if the Oracle learns alone. Unless `updates` is changed too, it ends once
  /// ten updates gain less than 1% of the energy.
  std::optional<bool> full_batch{};
};
OptionList options_of(TrainingOptions& all);

struct TrainingRecord {
  /// Per update: the settled energy of its batch, per pixel.
  std::vector<double> energies;
  /// Of the last batch.
  double active_fraction = 0;
  GridShape grid;
  /// The update that this run began at, which a checkpoint decides.
  Index first_update = 0;
  /// Of this run, without reading and writing.
  double seconds = 0;
  /// Those of the model.
  io::Settings settings;
  /// `SpmLearner::code_distance` of the last batch.
  std::optional<double> code_distance{};

  /// The mean energies of the first and the last updates, if they rose by more than batches differ.
  std::optional<std::pair<double, double>> rise() const;
};

template <class Learned>
struct Trained {
  Learned model;
  TrainingRecord record;
};

/// Makes a model to start from, for data of this many channels.
template <class Learned>
using Initialiser = std::function<Learned(int channels)>;

/// The images of a folder may differ in size, if samples are cropped from them.
template <class T>
Trained<Model<T>> learn_from_file(const Exec& exec, const DataFile& data, bool grey,
                                  const Initialiser<Model<T>>& initial,
                                  const TrainingOptions& options = {});

io::Picture energy_curve(const TrainingRecord& record);

/// A video, a folder of frames or an array [T, H, W, C] or [T, H, W], whose clips are all its runs
/// of consecutive frames; or an array of clips [N, T, H, W, C]. Labels go with the first axis, and
/// a run of frames has the label of its last.
struct ClipFile {
  DataFile data;
  /// Passes over this much of the first axis.
  Index first = 0;
  bool grey = false;
  /// Averages squares of this side into one pixel. By default it is the model's, which for a new
  /// one follows from how fast things move.
  std::optional<Index> shrink{};
};
OptionList options_of(ClipFile& all);

/// With labels in `clips`, a model without a readout gets one. Crops favour the places that change.
/// From 100 clips on, the last few are held out to choose the model's `forecast_lambda`.
template <class T>
Trained<SpmModel<T>> train_spm_from_file(const Exec& exec, const ClipFile& clips,
                                         const Initialiser<SpmModel<T>>& initial,
                                         const Coupling& coupling = {},
                                         const TrainingOptions& options = {});

struct PredictOptions {
  SolverOptions solver;
  Distribution distribution;
  ProgressOptions progress;
  /// Clips that settle together; 0 chooses by their size.
  Index batch = 0;
  /// Takes every n-th clip.
  Index every = 1;
  /// One image per entry of the data's first axis: not zero on the object.
  io::Source regions;
  /// Outputs: the forecasts [clips · future frames, H, W, C], the labels, and a picture of a few
  /// clips as rows of past, forecast, truth, error, foreground and background.
  io::Sink forecasts;
  io::Sink labels;
  std::string picture;
  /// Gives the result that picture, with or without a file.
  bool draws = false;
};
OptionList options_of(PredictOptions& all);

/// Mean squared errors per entry.
struct ForecastScore {
  double forecast = 0;
  /// Of repeating the last frame.
  double repeat = 0;
};

struct PredictResult {
  Index clips = 0;
  GridShape grid;
  Settled settled;
  double seconds = 0;
  /// Given where the data hold the future, regions and labels.
  std::optional<ForecastScore> score, object, background;
  std::optional<double> accuracy;
  io::Picture picture{};
};

/// Data too short to hold a future give one forecast from their last frames, and no score.
template <class T>
PredictResult predict_file(const Exec& exec, const SpmModel<T>& model, const ClipFile& clips,
                           const PredictOptions& options = {});

}  // namespace plait::neuro
