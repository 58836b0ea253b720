#include "scheduler/balancing/speeds.hpp"

#include <algorithm>

namespace tandem::scheduler {

double Speeds::time_per_item(DeviceId device, bool split) const {
  const OnDevice& known = devices[number(device)];
  if (!known.measured()) {
    return known.guess * correction;
  }
  return (split && known.beside_others > 0) || known.alone == 0 ? known.beside_others : known.alone;
}

void Speeds::learn(DeviceId device, bool split, double time_per_item) {
  OnDevice& known = devices[number(device)];
  double& learned = split ? known.beside_others : known.alone;
  // A better measurement counts at once, since a bad one is usually a cold start or a busy moment.
  learned = learned > 0 ? std::min(time_per_item, (learned + time_per_item) / 2) : time_per_item;
  correction = learned / known.guess;
  // The other figure may date from a cold start, or from before the code was specialised.
  double& other = split ? known.alone : known.beside_others;
  other = std::min(other, split ? learned : 2 * learned);
}

}  // namespace tandem::scheduler
