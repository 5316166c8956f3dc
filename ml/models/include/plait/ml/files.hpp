#pragma once

#include <plait/core/io/model_file.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/linear.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

/// Models and samples in files; docs/formats/ml.md specifies the models'.
namespace plait::ml {

/// The part of a file that is a model's own. When it is read, `model.info` is already there.
template <class T>
void list_fields(KMeans<T>& model, const Fields& fields);
template <class T>
void list_fields(Gda<T>& model, const Fields& fields);
template <class T>
void list_fields(NaiveBayes<T>& model, const Fields& fields);
template <class T>
void list_fields(Svm<T>& model, const Fields& fields);
template <class T>
void list_fields(Linear<T>& model, const Fields& fields);
template <class T>
void list_fields(Rbm<T>& model, const Fields& fields);

/// The models that the command and Python know.
template <class T>
using AnyModel = std::variant<KMeans<T>, Gda<T>, NaiveBayes<T>, Svm<T>, Rbm<T>, Linear<T>>;

/// The precision that the model in a file was fitted in, and so the one to load it in.
Precision stored_precision(const io::Source& source);

/// Of whichever model the file holds, without its parameters. Collective.
ModelInfo load_info(const io::Source& source, const Communicator& ranks = {});

/// Whichever model the file holds. Collective.
template <class T>
AnyModel<T> load_any(const Exec& exec, const io::Source& source, const Communicator& ranks = {});

/// A rank's rows of a file, and what the file says about them.
template <class T>
struct SampleFile {
  /// Its dense values are those of `samples`, unless they are standardised, and its sparse ones
  /// have moved there.
  io::Data<T> data;
  Samples<T> samples;
};

/// Divides the values as they are read, so that they are in memory once. Collective.
template <class T>
SampleFile<T> read_samples(const Exec& exec, const io::Source& source,
                           const io::ReadOptions& options = {}, const Preparation& preparation = {},
                           const Communicator& ranks = {},
                           io::Storage storage = io::Storage::as_stored);

/// The same for rows that have been read.
template <class T>
SampleFile<T> to_sample_file(const Exec& exec, io::Data<T> data, const Preparation& preparation);

/// One weight for each row of `data`'s file, from a file like one of labels: those of this rank.
template <class T>
Array<double, 1> read_weights(const Exec& exec, const io::Source& source, const io::Data<T>& data,
                              const io::ReadOptions& options = {});

/// Samples for a model: with its columns, in its order, and its preparation. Collective.
template <class T>
SampleFile<T> read_samples_for(const Exec& exec, const ModelInfo& model, const io::Source& source,
                               io::ReadOptions options = {}, const Communicator& ranks = {}) {
  options.match = model.columns;
  return read_samples<T>(exec, source, options, model.preparation(), ranks);
}

}  // namespace plait::ml

template <plait::ml::FittedModel Model>
struct plait::io::ModelFormat<Model> {
  /// One that stores more than arrays and numbers writes and reads its group itself.
  static constexpr bool lists_fields = requires(Model & model, const Fields& fields) {
    list_fields(model, fields);
  };

  static FileKind kind() { return Model::kind(); }
  static Settings settings(const Model& model) {
    Settings all = model.info.settings;
    all["precision"] = name_of(precision_of<typename Model::value_type>);
    return all;
  }

  static void write(const Exec& exec, const Group& file, const Model& model) {
    ml::write_model_info(file, model.info);
    if constexpr (lists_fields) {
      Model handles = model;
      list_fields(handles, GroupFields(exec, file, Fields::Direction::write));
    } else {
      write_parameters(exec, file, model);
    }
  }

  static Model read(const Exec& exec, const StoredFile& file) {
    Model model;
    model.info = ml::read_model_info(file);
    if constexpr (lists_fields) {
      list_fields(model, GroupFields(exec, file, Fields::Direction::read));
    } else {
      read_parameters(exec, file, model);
    }
    return model;
  }
};
