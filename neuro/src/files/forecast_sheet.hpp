#pragma once

#include <plait/core/io/picture.hpp>
#include <plait/neuro/spm.hpp>

namespace plait::neuro::detail {

/// A few clips, spread over a file, as rows of titled panels. Large frames are thinned out, so that
/// the picture is small on every rank.
class ForecastSheet {
 public:
  ForecastSheet(BatchShape clips, const ClipFormat& format, bool has_truth);

  /// `given` is the clip's frames and `forecast` its future ones, each [area, channels].
  template <class T>
  void draw(Index clip, const Rectangle& area, const T* given, const T* forecast);

  /// Collective.
  io::Picture finish(const Communicator& ranks);

 private:
  std::span<double> panel(Index row, Index column);
  void add_derived_panels(Index row, double black);

  Index clips_;
  Index rows_;
  int thinning_;
  /// Of one panel.
  BatchShape frame_;
  int past_, future_, truths_;
  std::vector<std::string> titles_;
  std::vector<double> pixels_;
};

}  // namespace plait::neuro::detail
