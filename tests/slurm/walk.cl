// Each work-item takes many steps of a linear congruential generator, whose end can be worked out without taking them.
kernel void walk(global uint* states, uint seed, uint steps, uint factor) {
  uint state = seed + get_global_id(0);
  for (uint step = 0; step < steps; ++step) {
    state = state * factor + 1;
  }
  states[get_global_id(0)] = state;
}
