#include <plait/neuro/moving_scene.hpp>

#include <plait/core/io/writer.hpp>

#include <optional>

namespace plait::neuro {

void write_moving_scenes(const SceneFiles& files, Index count, const SceneOptions& options,
                         const Communicator& ranks) {
  ranks.fail_together([&] {
    validate(options);
    const Index side = options.side;
    std::optional<io::ArrayWriter<float>> clips;
    std::optional<io::ArrayWriter<float>> regions;
    const io::WriteOptions plain;
    if (!files.clips.empty())
      clips.emplace(files.clips, Shape{count, options.frames, side, side, 1}, plain, ranks);
    if (!files.regions.empty())
      regions.emplace(files.regions, Shape{count, side, side, 1}, plain, ranks);
    io::Labels directions;
    for (Index clip = ranks.share_of(count).begin; clip < ranks.share_of(count).end; ++clip) {
      const MovingScene scene = moving_scene(clip, options);
      if (clips) clips->write_rows(clip, scene.frames);
      if (regions) regions->write_rows(clip, scene.object);
      directions.values.push_back(scene.direction);
    }
    if (clips) clips->commit();
    if (regions) regions->commit();
    if (!files.labels.empty()) io::write_labels(files.labels, directions, plain, ranks);
  });
}

}  // namespace plait::neuro
