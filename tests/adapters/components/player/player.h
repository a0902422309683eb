#pragma once
#include "esphome/components/media_player/media_player.h"
#include "esphome/core/log.h"

namespace esphome::player {
using namespace media_player;

class Player : public MediaPlayer {
 public:
  MediaPlayerTraits get_traits() override {
    MediaPlayerTraits traits;
    traits.set_supports_pause(true);
    traits.add_feature_flags(MediaPlayerEntityFeature::VOLUME_SET);
    return traits;
  }

 protected:
  void control(const MediaPlayerCall &call) override {
    if (call.get_volume().has_value()) {
      this->volume = *call.get_volume();
      esp_log_printf_(ESPHOME_LOG_LEVEL_INFO, "player", 0, "EFFECT volume %.0f", this->volume * 100);
    }
    if (call.get_command().has_value()) {
      bool plays = *call.get_command() == MEDIA_PLAYER_COMMAND_PLAY;
      this->state = plays ? MEDIA_PLAYER_STATE_PLAYING : MEDIA_PLAYER_STATE_PAUSED;
      esp_log_printf_(ESPHOME_LOG_LEVEL_INFO, "player", 0, "EFFECT command %d", *call.get_command());
    }
    this->publish_state();
  }
};
}  // namespace esphome::player
